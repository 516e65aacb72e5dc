// The certified `oidc-provider` on loopback. Its client takes only Basic credentials, as Okta's do by default.
import Provider from "oidc-provider";

const [port, callback, client_secret] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "switchboard", client_secret, redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: sub, email_verified: false, name: "Ada" }) }),
});
provider.listen(port, "127.0.0.1", () => console.log("ready"));
