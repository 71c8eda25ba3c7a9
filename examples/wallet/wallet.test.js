"use strict";
const assert = require("node:assert");
const { randomUUID } = require("node:crypto");
const http = require("node:http");
const { test } = require("node:test");

/**
 * Tries up to three times, as the service's real clients do.
 * @param {string} method
 * @param {string} path
 * @returns {Promise<{status: number, body: string}>}
 */
async function call(method, path, key = randomUUID(), triesLeft = 2) {
  try {
    const options = { method, headers: { "idempotency-key": key }, timeout: 5000 };
    /** @type {http.IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      const request = http.request(`http://api:8000${path}`, options, resolve);
      request.on("timeout", () => request.destroy(new Error("ETIMEDOUT")));
      request.on("error", reject).end();
    });
    assert.ok((response.statusCode ?? 0) < 500, `status ${response.statusCode}`);
    return { status: response.statusCode ?? 0, body: (await response.toArray()).join("") };
  } catch (error) {
    if (triesLeft === 0) throw error;
    return call(method, path, key, triesLeft - 1);
  }
}

test("a negative deposit is refused", async () => {
  assert.equal((await call("POST", `/${randomUUID()}/-5`)).status, 400);
});

test("a new account is empty", async () => {
  assert.equal((await call("GET", `/${randomUUID()}`)).body, "0");
});

test("deposits add up", async () => {
  const account = randomUUID();
  await call("POST", `/${account}/30`);
  await call("POST", `/${account}/12`);
  assert.equal((await call("GET", `/${account}`)).body, "42");
});
