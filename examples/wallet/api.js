// Keeps balances in Redis. A deposit has a key, so that a client can safely send it again.
"use strict";
const http = require("node:http");
const net = require("node:net");

/**
 * Sends one command, and gives the last line of the answer.
 * @param {string[]} words
 * @returns {Promise<string>}
 */
function redis(...words) {
  return new Promise((resolve, reject) => {
    const socket = net.connect({ host: "redis", port: 6379, timeout: 3000 });
    socket.on("timeout", () => socket.destroy(new Error("Redis is slow")));
    socket.on("error", reject).on("close", () => reject(new Error("Redis hung up")));
    socket.once("data", (bytes) => {
      const line = bytes.toString().trim().split("\r\n").at(-1) ?? "";
      if (line.startsWith("-")) reject(new Error(line));
      else resolve(line.replace(/^:/, ""));
      socket.end();
    });
    socket.write(words.map((word) => JSON.stringify(word)).join(" ") + "\r\n");
  });
}

/**
 * @param {string} account
 * @param {string} amount
 * @param {string} key
 */
async function deposit(account, amount, key) {
  if (process.env.MENDED) {
    const once = "if redis.call('SETNX', KEYS[2], 1) == 1 then redis.call('INCRBY', KEYS[1], ARGV[1]) end";
    await redis("EVAL", once, "2", account, key, amount);
  } else if ((await redis("EXISTS", key)) === "0") {
    await redis("INCRBY", account, amount);
    await redis("SET", key, "1");
  }
}

http
  .createServer(async (request, response) => {
    const [, account = "", amount = ""] = (request.url ?? "").split("/");
    try {
      if (request.method === "POST" && !(Number(amount) > 0)) response.statusCode = 400;
      else if (request.method === "POST") await deposit(account, amount, `key:${request.headers["idempotency-key"]}`);
      else response.write(await redis("INCRBY", account, "0"));
    } catch (error) {
      console.log(`${request.method} ${request.url}: ${error}`);
      response.statusCode = 503;
    }
    response.end();
  })
  .listen(8000);
