import { RoskvaError, type Report } from "./error.js";
import { json, type Call, type Http } from "./http.js";
import { Objects } from "./object-calls.js";
import { withJSON, writeCall } from "./objects.js";
import { abortable, Backoff, sleep } from "./time.js";
import type * as T from "./types.js";
import type { Watches } from "./watches.js";

/** What a session needs of its client. */
export interface Host {
  readonly http: Http;
  readonly watches: Watches;
  readonly report: Report;
  watch(id: string, listener: T.Listener, options: T.WatchOptions): () => void;
  /** Says which token the session's watches want on the connection; undefined for none. */
  carry(session: object, token: string | undefined): void;
}

/**
 * One user's work in flight. It stays with its region while that drains. If the region is lost, the next call restores
 * it in another, from the last state that was acknowledged. `read`, `save` and `end` take turns, in the order of the calls.
 */
export class Session<State = unknown> {
  /** The client's calls on objects, as part of the session, so that a draining region goes on serving them. */
  readonly objects: Objects;

  readonly #host: Host;
  readonly #listeners = new Set<(ticket: T.Ticket | undefined) => void>();
  readonly #watches = new Set<object>();
  #ticket: T.Ticket;
  #ended = false;
  #last: Promise<unknown> = Promise.resolve();

  /** Use `startSession` or `importSession` of the client. */
  constructor(host: Host, ticket: T.Ticket) {
    if (!usable(ticket)) {
      throw new RoskvaError("bad_request", "the ticket has no token; give what a session's export() returned");
    }
    this.#host = host;
    this.#ticket = ticketOf(ticket);
    this.objects = new Objects(
      host.http.on(() => this.export()),
      host.watches,
    );
  }

  get id(): string {
    return this.#ticket.id;
  }

  /** The region that the last ticket names. */
  get region(): string {
    return this.#ticket.region;
  }

  /** Whether a call has ended the session, or has found that it has ended. */
  get ended(): boolean {
    return this.#ended;
  }

  /** The latest ticket, for `importSession`; undefined once the session has ended. It survives JSON. */
  export(): T.Ticket | undefined {
    return this.#ended ? undefined : this.#ticket;
  }

  /** Calls listener with each new ticket, and with undefined at the end, before the call that brought it resolves. */
  onChange(listener: (ticket: T.Ticket | undefined) => void): () => void {
    const own = (ticket: T.Ticket | undefined) => listener(ticket);
    this.#listeners.add(own);
    return () => void this.#listeners.delete(own);
  }

  read({ signal }: T.CallOptions = {}): Promise<State> {
    return this.#use(signal, async () => {
      return json<{ state: State }>(await this.#call({ method: "GET", path: "/v1/session", signal })).state;
    });
  }

  /**
   * Replaces the state, and renews the time to live. After the error `outcome_unknown` the session has this state or the
   * one before, and it is safe to save again. After `conflict` the ticket was outdated, and nothing was saved. The session
   * then has the newest ticket: read, and save again.
   */
  async save(state: State, { signal }: T.CallOptions = {}): Promise<void> {
    const call = withJSON(writeCall("PUT", "/v1/session", { signal }), { state: checked(state) });
    return this.#use(signal, async () => {
      try {
        this.#keep(issued(json(await this.#call(call))));
      } catch (error) {
        if (is(error, "conflict")) await this.#restore(signal); // A session that lives is left as it is.
        throw error;
      }
    });
  }

  /** Ends the session, so that no token or seal brings it back. It is no error that it has ended already. */
  async end({ signal }: T.CallOptions = {}): Promise<void> {
    try {
      await this.#use(signal, async () => {
        await this.#call(writeCall("DELETE", "/v1/session", { signal }));
        this.#keep(undefined);
      });
    } catch (error) {
      if (!is(error, "session_ended")) throw error;
    }
  }

  /** As the client's `watch`, and keeps the connection in its region while that drains. It outlasts the session. */
  watch(id: string, listener: T.Listener, options: T.WatchOptions = {}): () => void {
    const stop = this.#host.watch(id, listener, options);
    this.#watches.add(stop);
    this.#carry();
    return () => {
      stop();
      this.#watches.delete(stop);
      this.#carry();
    };
  }

  #call(call: Call) {
    return this.#host.http.call(call, this.export());
  }

  #carry(): void {
    this.#host.carry(this, this.#watches.size > 0 ? this.export()?.token : undefined);
  }

  #use<R>(signal: AbortSignal | undefined, attempt: () => Promise<R>): Promise<R> {
    const result = this.#last.then(() => this.#run(signal, attempt));
    this.#last = result.catch(() => {});
    return signal ? abortable(result, signal) : result;
  }

  /** Runs attempt, and again after a restore for as long as the session is gone. */
  async #run<R>(signal: AbortSignal | undefined, attempt: () => Promise<R>): Promise<R> {
    if (this.#ended) throw endedError("start a new one");
    const { http } = this.#host;
    const backoff = new Backoff(100, 2000);
    // It counts from the first restore, since a silent region may have used up a call's time.
    let giveUp: number | undefined;
    for (;;) {
      try {
        if (giveUp !== undefined) await this.#restore(signal);
        return await attempt();
      } catch (error) {
        if (is(error, "session_ended")) this.#keep(undefined);
        if (!is(error, "session_gone") || Date.now() > (giveUp ?? Infinity)) throw error;
      }
      if (giveUp !== undefined) await http.limited(signal, (limit) => sleep(backoff.next(), limit));
      giveUp ??= Date.now() + http.timeoutMs;
    }
  }

  async #restore(signal: AbortSignal | undefined): Promise<void> {
    const { sealed, region } = this.#ticket;
    if (!sealed) throw endedError("its state is lost, and its ticket has no seal");
    // It begins at the node that has just answered, for the client's own may be silent.
    this.#keep(await open(this.#host.http, { path: "/v1/sessions/restore", near: region, signal }, { sealed }));
  }

  #keep(ticket: T.Ticket | undefined): void {
    if (ticket) this.#ticket = ticket;
    else this.#ended = true;
    this.#carry();
    for (const listener of this.#listeners) {
      try {
        listener(ticket);
      } catch (cause) {
        this.#host.report(new RoskvaError("listener_failed", "a session's listener threw; see the cause", { cause }));
      }
    }
  }
}

export async function start<State>(host: Host, state: State, options: T.SessionOptions): Promise<Session<State>> {
  const { ttlSeconds, signal } = options;
  if (ttlSeconds !== undefined && !(Number.isSafeInteger(ttlSeconds) && ttlSeconds > 0)) {
    throw new RoskvaError("bad_request", "ttlSeconds must be a whole number above 0");
  }
  const body = { state: checked(state), ttl_seconds: ttlSeconds };
  return new Session(host, await open(host.http, { path: "/v1/sessions", signal }, body));
}

/** Starts or restores a session. That is for a region that takes newcomers, so the call carries no token. */
async function open(http: Http, call: Omit<Call, "method">, body: object): Promise<T.Ticket> {
  const reply = await http.call(withJSON({ method: "POST", ...call }, body));
  const ticket = issued(json(reply));
  http.stay(ticket.region, reply);
  return ticket;
}

function usable(ticket: T.Ticket | undefined): boolean {
  return typeof ticket?.token === "string" && /^[!-~]+$/.test(ticket.token);
}

function ticketOf({ id, region, token, sealed, expires_at }: T.Ticket): T.Ticket {
  return Object.freeze({ id, region, token, sealed, expires_at });
}

function issued(reply: T.Ticket): T.Ticket {
  if (usable(reply)) return ticketOf(reply);
  throw new RoskvaError("bad_reply", "the reply has no session token; check that the URL is a Roskva node's");
}

/** JSON.stringify would leave such a state out. */
function checked(state: unknown): unknown {
  if (JSON.stringify(state) !== undefined) return state;
  throw new RoskvaError("bad_request", "the session's state has no JSON form; use null for none");
}

function is(error: unknown, code: string): boolean {
  return error instanceof RoskvaError && error.code === code;
}

function endedError(more: string): RoskvaError {
  return new RoskvaError("session_ended", `the session has ended; ${more}`, { status: 410 });
}
