import { checked, Credentials } from "./credentials.js";
import { Endpoints } from "./endpoints.js";
import { closedError, RoskvaError } from "./error.js";
import { Http } from "./http.js";
import { Link } from "./link.js";
import * as objects from "./objects.js";
import { followPage } from "./page.js";
import { Saver, type State } from "./saver.js";
import type { Timer } from "./time.js";
import { encode, transact } from "./transaction.js";
import type * as T from "./types.js";
import { Watches } from "./watches.js";

/** How long after a start the ids from the store wait for the application to watch them again. */
const unclaimedMs = 60_000;

/** A client of one deployment. It connects at once, and stays connected until it is closed. */
export class Roskva {
  readonly #closed = new AbortController();
  readonly #statusListeners = new Set<(status: T.Status) => void>();
  readonly #onError: (error: RoskvaError) => void;
  readonly #endpoints: Endpoints;
  readonly #watches: Watches;
  readonly #link: Link;
  readonly #http: Http;
  readonly #saver: Saver | undefined;
  #status: T.Status = { state: "connecting", region: undefined };
  #flushing = false;
  #unclaimed: Timer | undefined;
  #closing: Promise<void> | undefined;

  constructor({ urls, token, store, timeoutMs = 30_000, onError = console.error }: T.Options) {
    if (!(timeoutMs > 0 && timeoutMs < 2 ** 31)) {
      throw new RoskvaError("bad_request", "timeoutMs must be above 0, and below 2^31");
    }
    const { signal } = this.#closed;
    const report = (error: RoskvaError) => this.#report(error);
    const credentials = new Credentials(typeof token === "function" ? token : checked(token), signal, report);
    this.#onError = onError;
    this.#endpoints = new Endpoints(urls);
    this.#watches = new Watches(report, () => this.#changed());
    this.#link = new Link(this.#endpoints, credentials, this.#watches, (status) => this.#setStatus(status));
    this.#http = new Http(this.#endpoints, credentials, signal, timeoutMs);
    this.#saver = store && new Saver(store, () => this.#state(), report);
    followPage(
      {
        online: () => {
          this.#endpoints.forgive();
          this.#link.hurry();
        },
        offline: () => this.#link.drop(),
        visible: () => this.#link.hurry(),
        leaving: () => this.#saver?.saveNow(),
      },
      signal,
    );
    void this.#start();
  }

  /** The same object until the status changes. */
  get status(): T.Status {
    return this.#status;
  }

  /** Calls listener on each change of status, until the function that it returns is called. */
  onStatus(listener: (status: T.Status) => void): () => void {
    const own = (status: T.Status) => listener(status);
    this.#statusListeners.add(own);
    return () => void this.#statusListeners.delete(own);
  }

  /**
   * Calls listener whenever the object is to be read: at the start, on each change, and after any break or failover
   * that has left it behind. The function that it returns ends this one watch.
   */
  watch(id: string, listener: T.Listener, options: T.WatchOptions = {}): () => void {
    if (this.#closed.signal.aborted) throw closedError();
    return this.#watches.watch(id, listener, options);
  }

  /** Ends every watch of id. */
  unwatch(id: string): void {
    this.#watches.unwatch(id);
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
  list(prefix: string, options: T.CallOptions = {}): AsyncIterable<T.ObjectVersion> {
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

  /** Disconnects, fails the calls that are under way, and resolves once the store is saved. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    if (this.#closed.signal.aborted) return;
    this.#closed.abort(closedError());
    clearTimeout(this.#unclaimed);
    this.#link.close();
    this.#watches.stop();
    const saved = this.#saver?.close();
    this.#setStatus({ state: "closed", region: undefined });
    await saved;
  }

  async #start(): Promise<void> {
    await this.#saver?.load(({ client, cursor, regions, ids }) => {
      if (this.#closed.signal.aborted) return;
      Object.assign(this.#link.position, { client, cursor });
      this.#endpoints.learn(regions);
      this.#watches.restore(ids);
      this.#unclaimed = setTimeout(() => this.#watches.dropUnclaimed(), unclaimedMs);
    });
    await this.#link.connect();
  }

  #state(): State {
    return { ...this.#link.position, regions: this.#endpoints.regions, ids: this.#watches.save() };
  }

  #write(id: string, value: string | Uint8Array | undefined, options: T.PutOptions): Promise<T.Written> {
    return this.#watches.own(
      [id],
      () => objects.write(this.#http, id, value, options),
      ({ version }) => [[id, version]],
    );
  }

  /** Watches that are made together share a frame. A timer would be held back in a hidden tab; a microtask is not. */
  #changed(): void {
    if (this.#flushing) return;
    this.#flushing = true;
    queueMicrotask(() => {
      this.#flushing = false;
      this.#link.flush();
      this.#saver?.saveSoon();
    });
  }

  #setStatus(status: T.Status): void {
    if (status.state === this.#status.state && status.region === this.#status.region) return;
    this.#status = status;
    for (const listener of this.#statusListeners) {
      // An earlier listener has closed the client, and all have heard of that.
      if (this.#status !== status) return;
      try {
        listener(status);
      } catch (cause) {
        this.#report(new RoskvaError("listener_failed", "a status listener threw; see the cause", { cause }));
      }
    }
  }

  /** Out of line, so that an onError which throws cannot leave the client halfway through a step. */
  #report(error: RoskvaError): void {
    const onError = this.#onError;
    queueMicrotask(() => onError(error));
  }
}
