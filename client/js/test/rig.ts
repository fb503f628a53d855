// A client on a fake clock, with a network that the test plays by hand.
import { afterEach, beforeEach, onTestFinished, vi } from "vitest";
import { Roskva, type Options, type RoskvaError, type Store, type WatchOptions } from "../src/index.js";
import { sockets, type FakeSocket, type Frame } from "./fake-socket.js";

export const east = "http://east.test";
export const west = "http://west.test";
export const heartbeat = 20_000;

beforeEach(() => {
  vi.useFakeTimers();
  sockets.length = 0;
});
afterEach(() => void vi.useRealTimers());

/** Moves the clock, and lets all that is due run. */
export async function pass(ms = 0): Promise<void> {
  await vi.advanceTimersByTimeAsync(ms);
}

export function start(options: Partial<Options> = {}) {
  const errors: RoskvaError[] = [];
  const client = new Roskva({ urls: east, token: "key", onError: (error) => errors.push(error), ...options });
  onTestFinished(() => client.close().catch(() => {}));
  /** Watches id, and returns the versions that the listener is told of. */
  const watch = (id: string, watchOptions?: WatchOptions) => {
    const heard: (number | null)[] = [];
    client.watch(id, ({ version }) => heard.push(version), watchOptions);
    return heard;
  };
  return { client, errors, watch };
}

/** Waits for the client to dial. */
export async function dialed(): Promise<FakeSocket> {
  await pass();
  for (let timers = 0; timers < 100; timers++) {
    const socket = sockets.at(-1);
    if (socket && !socket.dropped) return socket;
    await vi.advanceTimersToNextTimerAsync();
  }
  throw new Error("the client does not dial");
}

export async function say(socket: FakeSocket, ...frames: Frame[]): Promise<void> {
  for (const frame of frames) socket.events.text(JSON.stringify(frame));
  await pass();
}

/** Accepts the client's next connection, and welcomes it. */
export async function accept(welcome: object = {}): Promise<FakeSocket> {
  const socket = await dialed();
  socket.events.open();
  const regions = { east, west };
  await say(socket, { type: "welcome", client: "T", region: "east", regions, heartbeat_ms: heartbeat, ...welcome });
  return socket;
}

/** Answers each `register` that the client has sent, and returns all that it has sent. */
export async function confirm(socket: FakeSocket): Promise<Frame[]> {
  await pass();
  const frames = socket.take();
  const registers = frames.filter(({ type }) => type === "register");
  await say(socket, ...registers.map(({ objects }) => ({ type: "registered", ids: Object.keys(objects ?? {}) })));
  return frames;
}

export function notify(changed: Record<string, number>, more: object = {}): Frame {
  return { type: "notify", changed, cursor: "C", ...more };
}

export function memoryStore(state?: string): Store & { state: string | undefined } {
  return {
    state,
    load() {
      return this.state;
    },
    save(next) {
      this.state = next;
    },
  };
}

export interface Sent {
  url: string;
  method: string;
  headers: Record<string, string>;
  body: string;
  at: number;
}

/** Answers the client's calls, and returns them as they come. */
export function serve(answer: (sent: Sent, count: number) => Response | Promise<Response>): Sent[] {
  const calls: Sent[] = [];
  vi.stubGlobal("fetch", async (url: string, init: RequestInit) => {
    const sent = { ...init, url, at: Date.now() } as Sent;
    calls.push(sent);
    return Promise.race([answer(sent, calls.length), aborted(init.signal)]);
  });
  return calls;
}

function aborted(signal: AbortSignal | null | undefined): Promise<never> {
  return new Promise((_, reject) => signal?.addEventListener("abort", () => reject(signal.reason)));
}

export function written(version: number): Response {
  return Response.json({ id: "a", version, durability: "local" });
}

export function problem(status: number, code: string, headers: Record<string, string> = {}): Response {
  return Response.json({ status, code, detail: `it is ${code}` }, { status, headers });
}

/** Moves the clock until promise settles, and returns its value or its error. */
export async function outcome(promise: Promise<unknown>): Promise<unknown> {
  const settled: unknown[] = [];
  const keep = (value: unknown) => settled.push(value);
  promise.then(keep, keep);
  for (let steps = 0; steps < 10_000 && settled.length === 0; steps++) await pass(10);
  return settled.length > 0 ? settled[0] : "still under way";
}

/** A promise that the test resolves. */
export function later<T>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((done) => (resolve = done));
  return { promise, resolve };
}
