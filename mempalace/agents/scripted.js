import { execFile, execFileSync } from "node:child_process";

const COMMANDS = {/* commands */};
const LIMITS = { encoding: "utf8", timeout: 90_000, windowsHide: true };

// A hook that fails must not harm the session, so each of these gives {} then.
function hook(name, payload) {
  const [program, ...words] = COMMANDS[name];
  return new Promise((resolve, reject) => {
    const child = execFile(program, words, LIMITS, (error, output) =>
      error ? reject(error) : resolve(output));
    child.stdin.on("error", reject);
    child.stdin.end(JSON.stringify(payload));
  }).then(JSON.parse).catch(() => ({}));
}

// For an event after which the agent may exit without waiting.
function hookAtOnce(name, payload) {
  const [program, ...words] = COMMANDS[name];
  try {
    const options = { ...LIMITS, input: JSON.stringify(payload), stdio: "pipe" };
    return JSON.parse(execFileSync(program, words, options));
  } catch {
    return {};
  }
}
