// A guest's call through the official JavaScript A2A client. This script also plays the Agent and its owner.
import assert from "node:assert/strict";
import { SendMessageRequest, ListTasksRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

const { URL: url, TOKEN, AGENT_URL, API_TOKEN } = process.env;

async function exchange(to, body, headers) {
  const response = await fetch(to, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
  });
  assert.ok(response.ok, `${response.status}`);
  return JSON.parse((await response.text()) || "null");
}

async function decide(kind, decision) {
  const api = (route, body) => exchange(new URL(`/api/v1/${route}`, url), body, { authorization: `Bearer ${API_TOKEN}` });
  const prompt = (await api("prompts/")).results.find((each) => each.kind === kind);
  await api(`prompts/${prompt.id}/decide/`, { decision });
}

async function tool(name, given = {}) {
  const params = { name: `switchboard_${name}`, arguments: given };
  return (await exchange(AGENT_URL, { jsonrpc: "2.0", id: 1, method: "tools/call", params })).result.structuredContent;
}

const heard = async () => (await tool("check")).items.filter((item) => item.source.kind === "line").map((item) => item.data.text);
const request = (messageId, text, contextId) =>
  SendMessageRequest.fromJSON({ message: { messageId, contextId, role: "ROLE_USER", parts: [{ text }] } });

function fetchImpl(to, options) {
  const headers = new Headers(options?.headers);
  headers.set("authorization", `Bearer ${TOKEN}`);
  return fetch(to, { ...options, headers });
}

const client = await new ClientFactory({
  transports: [new JsonRpcTransportFactory({ fetchImpl })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
}).createFromUrl(url);

const declined = await client.sendMessage(request("declined", "Never heard"));
assert.equal(declined.status.state, TaskState.TASK_STATE_AUTH_REQUIRED);
await decide("ring", "deny");
assert.equal((await client.getTask({ id: declined.id })).status.state, TaskState.TASK_STATE_REJECTED);

const stream = client.sendMessageStream(request("held", "Is it ready?"));
const next = async () => (await stream.next()).value?.payload.value;
const task = await next();
await decide("ring", "allow");
assert.match((await next()).status.message.parts[0].content.value, /held/);
assert.deepEqual(await heard(), []);
await decide("held_line", "allow");
assert.equal((await next()).status.state, TaskState.TASK_STATE_WORKING);

const retry = client.sendMessage(request("held", "Is it ready?"));
await new Promise((resolve) => setTimeout(resolve, 2500)); // so that both replies have keep-alives in them
assert.deepEqual(await heard(), ["Is it ready?"]);
await tool("talk", { text: "Yes", about: (await tool("whoami", {})).owed[0].id, state: "answered" });
assert.equal((await next()).artifact.parts[0].content.value, "Yes");
assert.equal((await next()).status.state, TaskState.TASK_STATE_COMPLETED);
assert.equal(await next(), undefined);
const retried = await retry;
assert.deepEqual([retried.id, retried.artifacts[0].parts[0].content.value], [task.id, "Yes"]);

assert.equal((await client.listTasks(ListTasksRequest.fromJSON({}))).totalSize, 2);
await client.cancelTask({ id: task.contextId });
const again = await client.sendMessage(request("late", "Anyone?", task.contextId));
assert.equal(again.status.state, TaskState.TASK_STATE_AUTH_REQUIRED);
console.log("The call was held.");
