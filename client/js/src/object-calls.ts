import { RoskvaError } from "./error.js";
import type { Caller } from "./http.js";
import * as objects from "./objects.js";
import { encode, transact } from "./transaction.js";
import type * as T from "./types.js";
import type { Watches } from "./watches.js";

/** The calls on objects, of a client or of one of its sessions. */
export class Objects {
  readonly #http: Caller;
  readonly #watches: Watches;

  constructor(http: Caller, watches: Watches) {
    this.#http = http;
    this.#watches = watches;
  }

  /** Resolves with undefined if the object was never written, or is deleted. */
  get(id: string, options: T.GetOptions = {}): Promise<T.StoredObject | undefined> {
    return objects.get(this.#http, id, options);
  }

  /** Stores bytes, or a text as UTF-8. */
  async put(id: string, value: string | Uint8Array, options: T.PutOptions = {}): Promise<T.Written> {
    if (typeof value !== "string" && !(value instanceof Uint8Array)) {
      throw new RoskvaError("bad_request", "a value is a string or a Uint8Array; pass others through JSON.stringify");
    }
    return this.#write(id, value, options);
  }

  delete(id: string, options: T.PutOptions = {}): Promise<T.Written> {
    return this.#write(id, undefined, options);
  }

  /**
   * Gives each object a new version, and keeps its value. This client's listeners hear of it too, since that
   * signal may stand for an earlier change by another writer as well.
   */
  publish(ids: readonly string[], options: T.WriteOptions = {}): Promise<T.Committed> {
    return objects.post(this.#http, "/v1/publish", { ids }, options);
  }

  /** Yields the objects whose ids start with prefix, in byte order, page after page. */
  list(prefix: string, options: T.CallOptions = {}): AsyncIterable<T.ListedObject> {
    return objects.list(this.#http, prefix, options);
  }

  /** Reads objects in one snapshot. Every id is answered. */
  read(ids: readonly string[], options: T.CallOptions = {}): Promise<Map<string, T.ReadObject>> {
    return objects.read(this.#http, ids, options);
  }

  /** Makes all the changes, or fails with the code `conflict` and makes none. */
  async commit(changes: T.Changes, options: T.WriteOptions = {}): Promise<T.Committed> {
    for (const [id, value] of Object.entries(changes.put ?? {})) encode(id, value);
    return this.#watches.own(
      [...Object.keys(changes.put ?? {}), ...(changes.delete ?? [])],
      () => objects.post(this.#http, "/v1/txn", changes, options),
      ({ versions }) => versions,
    );
  }

  /** Runs work, and commits its writes if nothing that it read has changed. If something has, it runs work again. */
  txn<R>(
    work: (tx: T.Transaction) => R | Promise<R>,
    { signal, durability }: T.DurabilityOptions = {},
  ): Promise<T.TransactionResult<R>> {
    // A commit under way gets its own time, for cutting it short would leave its outcome unknown.
    const backend = {
      read: (ids: string[]) => this.read(ids, { signal }),
      commit: (changes: T.Changes) => this.commit(changes, { signal, durability }),
    };
    return this.#http.limited(signal, (expired) => transact(backend, work, expired));
  }

  #write(id: string, value: string | Uint8Array | undefined, options: T.PutOptions): Promise<T.Written> {
    return this.#watches.own(
      [id],
      () => objects.write(this.#http, id, value, options),
      ({ version }) => [[id, version]],
    );
  }
}
