// Starts `tmt mcp --allow=ask` with the client of MCP's own SDK, which checks every message against
// the protocol's schemas. It prints a line of JSON for each step.
//
//     NODE_PATH=PREFIX/sdk/node_modules node sdk-client.cjs FILE
//
// It needs a named agent, worker, that obeys SAY: and UNTIL:. FILE must not exist yet.
// @ts-check
const { writeFileSync } = require("node:fs");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

/** @param {string} gate */
async function main(gate) {
  const client = new Client({ name: "sdk-client", version: "1" });
  client.onerror = (/** @type {Error} */ error) => {
    throw error;
  };
  const server = { command: "tmt", args: ["mcp", "--allow=ask"], env: process.env };
  await client.connect(new StdioClientTransport(server));

  /** @type {(value: unknown) => void} */
  const print = (value) => console.log(JSON.stringify(value));
  /** @type {(name: string, input?: object, options?: object) => Promise<string>} */
  const call = async (name, input, options) =>
    (await client.callTool({ name, arguments: input }, undefined, options)).content[0].text;

  const { tools } = await client.listTools();
  print(tools.map((/** @type {{name: string}} */ tool) => tool.name).join(" "));
  await client.ping();
  print(await call("team"));
  const answer = await call("ask", { to: "worker", message: "SAY: it's \"$exact\" 語" });
  print(answer);
  const request = answer.match(/req_[0-9a-f-]+/)?.[0];
  print(await call("read", { request }));
  print(await call("cancel", { request }));
  print(await call("reply", { request, message: "not mine" }));

  const stop = new AbortController();
  const slow = { to: "worker", message: `UNTIL: ${gate}\nSAY: late` };
  const givenUp = call("ask", slow, { signal: stop.signal }).catch(() => "cancelled");
  print(await call("pending"));
  stop.abort();
  print(await givenUp);
  await client.ping();
  writeFileSync(gate, "");
  print(await call("wait"));
  await client.close();
}

main(process.argv[2]);
