// @vitest-environment happy-dom
import { expect, test, vi } from "vitest";
import { sockets } from "./fake-socket.js";
import { accept, confirm, dialed, east, heartbeat, notify, pass, say, start, west } from "./rig.js";

const hosts = () => sockets.map(({ url }) => new URL(url).hostname.replace(".test", ""));
const error = (code: string) => ({ type: "error", code, detail: code });

/** Fails the next dial, and returns how long the client waits before the one after. */
async function failOnce(): Promise<number> {
  (await dialed()).events.close();
  const failedAt = Date.now();
  return (await dialed()).dialedAt - failedAt;
}

function jwt(secondsLeft: number): string {
  return `e30.${Buffer.from(JSON.stringify({ exp: Date.now() / 1000 + secondsLeft })).toString("base64url")}.x`;
}

test("the status follows the connection", async () => {
  const { client } = start();
  const seen: string[] = [];
  client.onStatus(({ state, region }) => seen.push(`${state} ${region}`));
  const socket = await accept();
  await say(socket, { type: "stale", stale: true }, { type: "stale", stale: false });
  socket.events.close();
  await client.close();
  expect(seen).toEqual(["live east", "stale east", "live east", "connecting undefined", "closed undefined"]);
  await pass();
  expect(vi.getTimerCount()).toBe(0);
});

test("a resume sends the cursor, the digest of what was sent, and then only the differences", async () => {
  const { client, watch } = start();
  watch("a");
  const first = await accept();
  await confirm(first);
  await say(first, notify({}, { cursor: "alone" }));
  watch("b", { version: 2 });
  await pass();
  first.events.close();
  client.unwatch("a");
  watch("c");
  expect((await accept()).take()).toEqual([
    { type: "hello", auth: "key", client: "T", cursor: "alone", digest: "f4b46904ca22e480" },
    { type: "unregister", ids: ["a"] },
    { type: "register", objects: { b: 2, c: null } },
  ]);
});

test("another token drops the cursor, and a conflict drops both", async () => {
  start().watch("a");
  const first = await accept();
  await confirm(first);
  await say(first, notify({ a: 1 }));
  first.events.close();
  (await accept({ client: "U" })).events.close();
  const third = await accept({ client: "U" });
  expect(third.take()).toEqual([{ type: "hello", auth: "key", client: "U", digest: "ca978112ca1bbdca" }]);
  await say(third, error("conflict"));
  expect((await accept()).take()).toEqual([
    { type: "hello", auth: "key" },
    { type: "register", objects: { a: 1 } },
  ]);
});

test("a relay that goes silent is noticed within two heartbeats", async () => {
  const { client } = start();
  const socket = await accept();
  await pass(heartbeat);
  await say(socket, { type: "pong" });
  await pass(2 * heartbeat - 1);
  expect(client.status.state).toBe("live");
  await pass(1);
  expect([client.status.state, socket.dropped]).toEqual(["connecting", true]);
});

test("timers that fire a minute late cost no connection", async () => {
  start();
  const socket = await accept();
  for (let i = 0; i < 5; i++) {
    vi.setSystemTime(Date.now() + 60_000);
    await pass(heartbeat);
    await say(socket, { type: "pong" });
  }
  expect([sockets.length, socket.dropped]).toEqual([1, false]);
});

test("backoff has jitter from the first retry, and resets only after a stable connection", async () => {
  const random = vi.spyOn(Math, "random").mockReturnValue(0.1);
  start();
  expect(await failOnce()).toBe(50);
  random.mockReturnValue(0.5);
  expect(await failOnce()).toBe(500);
  await accept();
  expect(await failOnce()).toBe(1000);
  await accept();
  await pass(10_000);
  expect(await failOnce()).toBe(250);
});

test("it finds the regions of welcome, and leaves a failing node alone for longer each time", async () => {
  vi.spyOn(Math, "random").mockReturnValue(0);
  start();
  (await accept()).events.close();
  (await dialed()).events.close();
  expect(hosts()).toEqual(["east", "west"]);
  await dialed();
  await pass(2000);
  await failOnce();
  // East has failed twice, and rests for 4 s. West has rested for its 2 s.
  expect(hosts()).toEqual(["east", "west", "east", "west"]);
});

test("move is followed after its delay, with the token", async () => {
  start();
  const first = await accept();
  await say(first, { type: "move", url: "http://north.test", after_ms: 7000 });
  const second = await accept();
  expect([second.url, second.dialedAt - first.dialedAt]).toEqual(["ws://north.test/v1/connect", 7000]);
  expect(second.take()).toMatchObject([{ type: "hello", client: "T" }]);
});

test("a client of TLS addresses goes to no plain one", async () => {
  start({ urls: "https://east.test/roskva/" });
  await say(await accept({ regions: { east, west } }), { type: "move", url: west, after_ms: 0 });
  expect((await dialed()).url).toBe("wss://east.test/roskva/v1/connect");
});

test.each([
  ["online", () => dispatchEvent(new Event("online"))],
  ["visible", () => document.dispatchEvent(new Event("visibilitychange"))],
])("it connects at once when the page is %s", async (_, happen) => {
  vi.spyOn(Math, "random").mockReturnValue(0.9);
  start();
  (await dialed()).events.close();
  happen();
  happen();
  await pass();
  expect(sockets.length).toBe(2);
});

test("a JWT is renewed by an auth frame before it expires, also if the callback fails once", async () => {
  const tokens = [jwt(16), "", jwt(600)];
  let asked = 0;
  const { errors } = start({ token: () => tokens[asked++] ?? "" });
  const socket = await accept();
  await pass(15_000);
  expect(socket.take()).toEqual([
    { type: "hello", auth: tokens[0] },
    { type: "auth", auth: tokens[2] },
  ]);
  expect(errors).toMatchObject([{ code: "token_failed" }]);
});

test("after unauthorized it asks for a new token, and keeps its registrations", async () => {
  let asked = 0;
  start({ token: () => `token ${++asked}` }).watch("a", { version: 1 });
  const socket = await accept();
  await confirm(socket);
  await say(socket, error("unauthorized"));
  expect((await accept()).take()).toEqual([
    { type: "hello", auth: "token 2", client: "T", digest: "ca978112ca1bbdca" },
  ]);
});

test("a clock that is far ahead does not make it ask for tokens in a loop", async () => {
  const token = vi.fn<() => string>(() => jwt(-3600));
  start({ token });
  await accept();
  await pass(heartbeat);
  expect(token).toHaveBeenCalledOnce();
});
