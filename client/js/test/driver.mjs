// Runs the library for the scenario suite in e2e/libraries: one JSON command a line in, one JSON event a line out.
import { readFile, rename, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { Roskva, RoskvaError } from "roskva";

let client;
const watches = new Map();
const sessions = new Map();
const crowd = [];
// The callbacks that await a token, or else the tokens that came before they were asked for.
const askers = [];
const tokens = [];

function emit(event, written) {
  process.stdout.write(`${JSON.stringify(event)}\n`, written);
}

function token() {
  emit({ event: "token" });
  return tokens.shift() ?? new Promise((resolve) => askers.push(resolve));
}

function fileStore(path) {
  return {
    load: () => readFile(path, "utf8").catch((error) => (error.code === "ENOENT" ? undefined : Promise.reject(error))),
    save: (state) => writeFile(`${path}.new`, state, { mode: 0o600 }).then(() => rename(`${path}.new`, path)),
  };
}

function showStatus({ state, region = "" }) {
  if (state !== "closed") emit({ event: "status", state, region });
}

function objectsOf(session) {
  return sessions.get(session)?.objects ?? client;
}

async function close() {
  await Promise.all([client, ...crowd.map((member) => member.client)].map((each) => each?.close()));
}

const commands = {
  start({ urls, store }) {
    client = new Roskva({ urls, token, store: store ? fileStore(store) : undefined });
    client.onStatus(showStatus);
    showStatus(client.status);
  },
  token(command) {
    if (askers.length > 0) askers.shift()(command.token);
    else tokens.push(command.token);
  },
  watch({ objects, session }) {
    for (const [id, version] of Object.entries(objects)) {
      const earlier = watches.get(id);
      const onRefused = ({ code }) => emit({ event: "refused", id, code });
      const options = { version: version ?? undefined, onRefused };
      watches.set(
        id,
        (sessions.get(session) ?? client).watch(id, (signal) => emit({ event: "signal", ...signal }), options),
      );
      earlier?.();
    }
  },
  unwatch({ ids }) {
    for (const id of ids) client.unwatch(id);
  },
  put({ id, value, if_match: ifMatch, durability, session }) {
    return objectsOf(session).put(id, value ?? "", { ifMatch: ifMatch ?? undefined, durability });
  },
  async get({ id, min_version: minVersion, session }) {
    const object = await objectsOf(session).get(id, { minVersion });
    if (!object) throw new RoskvaError("not_found", `there is no object ${id}`, { status: 404 });
    return { version: object.version, value: object.text() };
  },
  async delete({ id }) {
    return { version: (await client.delete(id)).version };
  },
  async publish({ ids }) {
    return { versions: Object.fromEntries((await client.publish(ids)).versions) };
  },
  async list({ prefix }) {
    const ids = [];
    for await (const { id } of client.list(prefix ?? "")) ids.push(id);
    return { ids };
  },
  async transfer({ from, to, amount }) {
    const { versions } = await client.txn(async (tx) => {
      await tx.getAll([from, to]);
      tx.put(from, ((await tx.get(from)) ?? 0) - amount);
      tx.put(to, ((await tx.get(to)) ?? 0) + amount);
    });
    return { versions: Object.fromEntries(versions) };
  },
  async begin({ session, value, ttl }) {
    sessions.set(session, await client.startSession(value, { ttlSeconds: ttl }));
    return { ticket: sessions.get(session).export() };
  },
  import({ session, ticket }) {
    sessions.set(session, client.importSession(ticket));
  },
  async read({ session }) {
    return { value: await sessions.get(session).read(), ticket: sessions.get(session).export() };
  },
  async save({ session, value }) {
    await sessions.get(session).save(value);
    return { ticket: sessions.get(session).export() };
  },
  end: ({ session }) => sessions.get(session).end(),
  crowd({ urls, token: key, ids }) {
    for (const id of ids) {
      const member = { id, version: null, client: new Roskva({ urls, token: key }) };
      member.client.watch(id, ({ version }) => (member.version = version));
      crowd.push(member);
    }
  },
  census: () => ({ members: crowd.map(({ id, version, client: { status } }) => ({ id, version, ...status })) }),
  close,
};

async function run(command) {
  let result;
  try {
    if (!Object.hasOwn(commands, command.op)) throw new Error(`there is no command ${command.op}`);
    result = await commands[command.op](command);
  } catch (error) {
    result = { error: { code: error.code ?? "driver", status: error.status ?? 0, detail: error.message } };
  }
  if (command.n === undefined) return;
  // Nothing calls process.exit, so a timer or a socket that outlives close shows as a driver that does not end.
  emit({ event: "result", n: command.n, ...result }, () => command.op === "close" && process.stdin.destroy());
}

createInterface({ input: process.stdin })
  .on("line", (line) => line.trim() && run(JSON.parse(line)))
  .on("close", close);
