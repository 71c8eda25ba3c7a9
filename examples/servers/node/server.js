// Keeps one document in a file.
const { readFile, rename, writeFile } = require("node:fs/promises");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");

let drafts = 0;

createServer(async (request, response) => {
  try {
    if (request.method === "PUT") {
      const draft = `/data/draft-${drafts++}`;
      await writeFile(draft, await text(request));
      await rename(draft, "/data/value");
    }
    response.end(`${await readFile("/data/value", "utf8")}\n`);
  } catch (error) {
    response.writeHead(500).end(`${error}\n`);
  }
}).listen(8080);
