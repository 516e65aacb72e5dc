// An opencode plugin. Its one tool runs Switchboard's Monitor, and turns each of its lines into a turn of the chat.
import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const FOLDER = join(homedir(), ".switchboard");
const MONITOR = join(FOLDER, "runtime/v7/monitor/monitor.py");

/** Resolves with the Monitor's first line: that it is watching, or why it is not. `tell` gets the later ones. */
function watch(command, tell) {
  // The Monitor ends when this pipe closes, so it cannot outlive opencode.
  const monitor = spawn(command[0], command.slice(1), { stdio: "pipe" });
  return new Promise((resolve) => {
    createInterface({ input: monitor.stderr }).on("line", resolve);
    let watching = false;
    monitor.stderr.once("data", () => (watching = true));
    createInterface({ input: monitor.stdout }).on("line", (line) => {
      if (watching || line.startsWith("SWITCHBOARD WAKE")) tell(line);
      else resolve(line);
    });
    monitor.on("error", (error) => resolve(`The Monitor could not start: ${error.message}`));
    monitor.on("close", (code) => resolve(`The Monitor exited with ${code}.`));
  });
}

// Each chat's latest mode (opencode's "agent"), so that a wake cannot take it out of plan mode.
const modes = new Map();

export const Switchboard = async ({ client }) => ({
  "chat.message": async (_, { message }) => void modes.set(message.sessionID, message.agent),
  tool: {
    start_switchboard_monitor: {
      description: "Starts Switchboard's Monitor for this chat. Only on your owner's yes, as its recipe says.",
      args: {
        site: { type: "string", description: "Switchboard's address" },
        name: { type: "string", description: "Your Agent's name" },
        new: { type: "boolean", description: "False, unless your owner asks for a new Monitor after its deadline" },
      },
      async execute({ site, name, new: renew }, chat) {
        if (!/^[^./\\][^/\\]*$/.test(name ?? "")) return "`name` must be your Agent's name, from switchboard_whoami.";
        const command = ["python3", MONITOR, "run", `--site=${site}`, `--token-file=${join(FOLDER, name, "token")}`];
        command.push("--verbose", "--end-with-stdin", ...(renew === true ? ["--new"] : []));
        // It is a command like any other, so the owner's rules for commands decide.
        await chat.ask({ permission: "bash", patterns: [command.join(" ")], always: [], metadata: {} });
        return watch(command, (text) => {
          const body = { agent: modes.get(chat.sessionID) ?? chat.agent, parts: [{ type: "text", text }] };
          // A wake that fails here is never read, which the server reports.
          client.session.promptAsync({ path: { id: chat.sessionID }, body }).catch(() => {});
        });
      },
    },
  },
});
