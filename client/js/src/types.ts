import type { RoskvaError } from "./error.js";

export interface Options {
  /** Where to connect first. The client learns the other regions from the server. */
  urls: string | readonly string[];
  /** An API key or a JWT, or a function that is asked for one again before it expires and when it is refused. */
  token: string | (() => string | Promise<string>);
  /** Keeps the watched ids and their versions across restarts. */
  store?: Store;
  /** How long a call, with its retries, may take. The default is 30,000. */
  timeoutMs?: number;
  /** Hears of faults that no call can report, such as a refused credential or a listener that throws. The default logs them. */
  onError?: (error: RoskvaError) => void;
}

/** Holds one text. Two clients that run at once must not share a store. */
export interface Store {
  load(): string | null | undefined | Promise<string | null | undefined>;
  /** Replaces the text, whole or not at all. Calls do not overlap. */
  save(state: string): void | Promise<void>;
}

export interface Status {
  /** Signals are on time only while it is `live`. In the other states they are late, but not lost. */
  readonly state: "connecting" | "live" | "stale" | "closed";
  /** The region of the connection, while there is one. */
  readonly region: string | undefined;
}

/** Says that an object is to be read again. */
export interface Signal {
  readonly id: string;
  /** The object's version, or null if that is unknown. */
  readonly version: number | null;
}

/** If it returns a promise, later signals wait for that, and are merged. If it fails, it is called again. */
export type Listener = (signal: Signal) => unknown;

export interface WatchOptions {
  /** The version that the application holds. With null it is told in any case. The default is the store's, or null. */
  version?: number | null;
  /** Also signals this client's own writes. */
  ownWrites?: boolean;
  /** Called if the server refuses the id, which ends the watch. The default is the client's `onError`. */
  onRefused?: (error: RoskvaError) => void;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface GetOptions extends CallOptions {
  /** Waits until the region has this version. It takes a signal's `version` as it is. */
  minVersion?: number | null;
}

/** Where a write is committed: in the primary region, or also in every region that may take over. */
export type Durability = "local" | "regions";

export interface DurabilityOptions extends CallOptions {
  /** The default is the node's. The result has the level that the write got. */
  durability?: Durability;
}

export interface WriteOptions extends DurabilityOptions {
  /** The default is a random one. Give your own to repeat a write safely from another call or process. */
  idempotencyKey?: string;
}

export interface PutOptions extends WriteOptions {
  /** Writes only if the object is at this version. 0 means that it must not exist, and "*" that it must. */
  ifMatch?: number | "*";
}

export interface ObjectVersion {
  readonly id: string;
  readonly version: number;
}

export interface ListedObject extends ObjectVersion {
  /** The node that answered cannot show that it is current. */
  readonly stale: boolean;
}

export interface StoredObject extends ListedObject {
  /** Undefined if the object has a version but no value. */
  readonly bytes: Uint8Array | undefined;
  text(): string;
  /** The value parsed as JSON, or undefined if there is none. */
  json(): unknown;
}

/** One object of a snapshot. It has `value` if that is JSON, `bytes` if not, and neither if it has no value. */
export interface ReadObject {
  /** 0 if it was never written, or is deleted. */
  readonly version: number;
  readonly value?: unknown;
  readonly bytes?: Uint8Array;
  /** The node that answered cannot show that it is current. */
  readonly stale: boolean;
}

export interface Written extends ObjectVersion {
  readonly durability: Durability;
}

export interface Committed {
  readonly versions: Map<string, number>;
  readonly durability: Durability;
}

export interface Changes {
  /** The versions that objects must be at. 0 means never written, or deleted. */
  if?: Record<string, number>;
  put?: Record<string, unknown>;
  delete?: readonly string[];
}

/** What is read becomes a condition of the commit. What is written is held back until then. */
export interface Transaction {
  /** The object's JSON value, or undefined if it has none. */
  get(id: string): Promise<unknown>;
  /** As `get`, for several objects in one request. */
  getAll(ids: readonly string[]): Promise<unknown[]>;
  put(id: string, value: unknown): void;
  delete(id: string): void;
}

export interface TransactionResult<T> {
  /** What the function returned, in the run that committed. */
  readonly result: T;
  readonly versions: Map<string, number>;
  /** Undefined if nothing was written. */
  readonly durability: Durability | undefined;
}

export interface SessionOptions extends CallOptions {
  /** How long the session lasts after its last save. The default is the server's. */
  ttlSeconds?: number;
}

/**
 * All that it takes to go on with a session after a reload, in another process, or in the Go library. Whoever has it,
 * and a credential of the same user, has the session.
 */
export interface Ticket {
  readonly id: string;
  readonly region: string;
  readonly token: string;
  /** The last acknowledged state, encrypted. Without it the session ends with its region. */
  readonly sealed: string;
  /** As in RFC 3339. */
  readonly expires_at: string;
}
