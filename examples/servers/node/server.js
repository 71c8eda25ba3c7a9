// Keeps each document in a file.
const { open, readFile, rename, writeFile } = require("node:fs/promises");
const { createServer } = require("node:http");
const { basename } = require("node:path");
const { text } = require("node:stream/consumers");

let drafts = 0;

/** @param {string} path */
async function sync(path) {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}

createServer(async (request, response) => {
  try {
    const path = `/data/document-${basename(request.url ?? "")}`;
    if (request.method === "PUT") {
      const draft = `/data/draft-${drafts++}`;
      await writeFile(draft, await text(request));
      await sync(draft);
      await rename(draft, path);
      await sync("/data");
    }
    response.end(`${await readFile(path, "utf8")}\n`);
  } catch (error) {
    response.writeHead(500).end(`${error}\n`);
  }
}).listen(8080);
