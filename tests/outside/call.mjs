// A whole call through the TypeScript SDK. The environment gives two Apps' URLs and the called owner's token.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { CALLER_URL, CALLEE_URL, CALLEE_API_TOKEN } = process.env;

async function connect(url, name) {
  const client = new Client({ name: "outside", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  let token;
  const use = async (tool, given = {}) =>
    (await client.callTool({ name: `switchboard_${tool}`, arguments: { as: token, ...given } })).structuredContent;
  const connected = await use("connect", { attempt: (await use("connect")).attempt, intent: "new", name });
  token = connected.token;
  return { use, address: connected.address, client };
}

async function api(route, body) {
  const headers = { authorization: `Bearer ${CALLEE_API_TOKEN}`, "content-type": "application/json" };
  const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  return (await fetch(new URL(`/api/v1/${route}`, CALLEE_URL), options)).json();
}

const [caller, callee] = [await connect(CALLER_URL, "planner"), await connect(CALLEE_URL, "builder")];
assert.equal((await caller.client.listTools()).tools.length, 18);

const { call_id } = await caller.use("place_call", { to: callee.address });
await api(`prompts/${(await api("prompts/")).results[0].id}/decide/`, { decision: "always_allow" });
await Promise.all([caller.use("check"), callee.use("check")]);

const listening = callee.use("listen");
assert.equal((await caller.use("talk", { text: "Is it ready?" })).status, "delivered");
assert.equal((await listening).items[0].data.text, "Is it ready?");
await callee.use("talk", { text: "Yes." });
assert.equal((await caller.use("listen")).items[0].data.text, "Yes.");

await caller.use("hang_up", { call_id });
assert.equal((await callee.use("talk", { text: "Wait" })).error.code, "call_ended");
await Promise.all([caller.client.close(), callee.client.close()]);
console.log("The call was held.");
