import { bytesToHex, randomBytes } from "@noble/hashes/utils.js";
import { RoskvaError } from "./error.js";
import { json, type Call, type Caller, type Reply } from "./http.js";
import type * as T from "./types.js";

export async function get(http: Caller, id: string, options: T.GetOptions): Promise<T.StoredObject | undefined> {
  const path = objectPath(id) + query({ min_version: options.minVersion || undefined });
  const reply = await http.call({ method: "GET", path, signal: options.signal }).catch((error: unknown) => {
    if (error instanceof RoskvaError && error.code === "not_found") return undefined;
    throw error;
  });
  if (!reply) return undefined;
  // A proxy that compresses makes the tag weak.
  const tag = /^(?:W\/)?"(\d+)"$/.exec(reply.headers.get("ETag") ?? "");
  if (!tag) throw new RoskvaError("bad_reply", "the reply has no version; a proxy in between must pass ETag on");
  const bytes = reply.status === 204 ? undefined : reply.bytes;
  const text = () => new TextDecoder().decode(bytes);
  return { id, version: Number(tag[1]), bytes, stale: isStale(reply), text, json: () => bytes && JSON.parse(text()) };
}

/** Puts value, or deletes the object if that is undefined. */
export async function write(
  http: Caller,
  id: string,
  value: string | Uint8Array | undefined,
  options: T.PutOptions,
): Promise<T.Written> {
  const call = writeCall(value === undefined ? "DELETE" : "PUT", objectPath(id), options);
  const { ifMatch } = options;
  if (ifMatch === 0) call.headers["If-None-Match"] = "*";
  else if (ifMatch !== undefined) call.headers["If-Match"] = ifMatch === "*" ? "*" : `"${ifMatch}"`;
  // A retry must send the same bytes, whatever the caller does to its array meanwhile.
  return json(await http.call({ ...call, body: value instanceof Uint8Array ? new Uint8Array(value) : value }));
}

export async function post(http: Caller, path: string, body: object, options: T.WriteOptions): Promise<T.Committed> {
  const reply = await http.call(withJSON(writeCall("POST", path, options), body));
  const { versions, durability } = json<{ versions?: Record<string, number>; durability: T.Durability }>(reply);
  return { versions: new Map(Object.entries(versions ?? {})), durability };
}

export async function read(
  http: Caller,
  ids: readonly string[],
  options: T.CallOptions,
): Promise<Map<string, T.ReadObject>> {
  if (ids.length === 0) return new Map();
  const reply = await http.call(withJSON({ method: "POST", path: "/v1/read", signal: options.signal }, { ids }));
  const { objects } = json<{ objects: Record<string, { version: number; value?: unknown; base64?: string }> }>(reply);
  const stale = isStale(reply);
  return new Map(
    Object.entries(objects).map(([id, { base64, ...object }]) => [
      id,
      base64 === undefined
        ? { ...object, stale }
        : { ...object, stale, bytes: Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)) },
    ]),
  );
}

export async function* list(http: Caller, prefix: string, options: T.CallOptions): AsyncGenerator<T.ListedObject> {
  let after: string | undefined;
  do {
    const path = `/v1/objects${query({ prefix, after })}`;
    const reply = await http.call({ method: "GET", path, signal: options.signal });
    const page = json<{ objects: T.ObjectVersion[]; next: string | null }>(reply);
    yield* page.objects.map((object) => ({ ...object, stale: isStale(reply) }));
    after = page.next ?? undefined;
  } while (after !== undefined);
}

export function writeCall(
  method: string,
  path: string,
  options: T.WriteOptions,
): Call & { headers: Record<string, string> } {
  // crypto.randomUUID exists only in a secure context.
  const key = options.idempotencyKey ?? bytesToHex(randomBytes(16));
  if (!/^[ -~]+$/.test(key))
    throw new RoskvaError("bad_request", "idempotencyKey must be printable ASCII, and not empty");
  path += query({ durability: options.durability });
  return { method, path, headers: { "Idempotency-Key": key }, signal: options.signal, write: true };
}

export function withJSON(call: Call, body: object): Call {
  return { ...call, headers: { ...call.headers, "Content-Type": "application/json" }, body: JSON.stringify(body) };
}

function isStale(reply: Reply): boolean {
  return reply.headers.has("Roskva-Stale");
}

function objectPath(id: string): string {
  if (id === "." || id === "..") {
    throw new RoskvaError("bad_id", `fetch cannot put the id "${id}" in a path; use read and commit for it`);
  }
  if (id === "" || /\p{Cs}/u.test(id)) throw new RoskvaError("bad_id", "an id is UTF-8 text, and not empty");
  // Slashes are encoded too, or fetch would resolve the dots in an id such as "a/../b".
  return `/v1/objects/${encodeURIComponent(id)}`;
}

function query(parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}
