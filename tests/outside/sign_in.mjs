// Signs in through the TypeScript SDK. The environment gives the MCP URL and the cookies of the owner's browser.
import assert from "node:assert/strict";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { MCP_URL, OWNER_COOKIES } = process.env;

async function allow(url) {
  const headers = { cookie: OWNER_COOKIES };
  const page = await (await fetch(url, { headers })).text();
  const body = new URLSearchParams({ action: "grant" });
  for (const [, name, value] of page.matchAll(/type="hidden" name="(\w+)" value="(.*?)"/g)) body.append(name, value);
  const sent = await fetch(new URL(url.pathname, url), { method: "POST", headers, body, redirect: "manual" });
  return new URL(sent.headers.get("location")).searchParams.get("code");
}

const saved = {};
const redirectUrl = "http://localhost:8787/callback";
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  redirectToAuthorization: async (url) => void (saved.code = await allow(url)),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(MCP_URL), { authProvider });
const newClient = () => new Client({ name: "outside", version: "1" });

const first = newTransport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
await first.finishAuth(saved.code);

const client = newClient();
await client.connect(newTransport());
saved.tokens.access_token = "expired"; // so that the next request has to refresh
assert.ok((await client.listTools()).tools.length);
assert.notEqual(saved.tokens.access_token, "expired");
await client.close();
console.log("Signed in.");
