import { Budget } from "./budget.js";
import type { Credentials } from "./credentials.js";
import type { Endpoints } from "./endpoints.js";
import { closedError, RoskvaError } from "./error.js";
import { abortable, Backoff, retryAfter, sleep, spread, within } from "./time.js";

/** Above the server's own waits, and below the default of a whole call, so that a silent node leaves time for another. */
const tryTimeoutMs = 10_000;
/** Further time for each byte to be sent: that of a link of 50 kB/s. */
const msPerByte = 0.02;
const longestTimerMs = 2 ** 31 - 1;
/** Refusals that come from the data, and so speak for the earlier tries of a write too. Any other speaks only for its own. */
const settling = ["precondition_failed", "conflict", "claim_spent", "session_gone", "session_ended"];

export interface Call {
  method: string;
  /** With its query. */
  path: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal | undefined;
  /** Whether it changes objects, so that a lost reply leaves its outcome unknown. */
  write?: boolean;
  /** Makes it go first to where that region's sessions were last served. A session's own region is the default. */
  near?: string;
  /** How long the server may hold it on purpose. That is added to its time, so a long poll is not taken for a dead node. */
  waitMs?: number;
}

export interface Reply {
  status: number;
  headers: Headers;
  bytes: Uint8Array;
  /** The address that answered. */
  from: string;
}

/** The session that a call is part of. */
export interface Belonging {
  readonly token: string;
  readonly region: string;
}

export interface Caller {
  call(call: Call): Promise<Reply>;
  limited: Http["limited"];
}

/** A try that has failed. */
interface Setback {
  error: RoskvaError;
  /** Whether a repeat would fail too. */
  final?: boolean;
  retryAfterMs?: number;
}

/** Makes calls of the HTTP API, and repeats them on whichever node works. */
export class Http {
  readonly #calls = new Set<AbortController>();
  readonly #budget = new Budget();

  constructor(
    private readonly endpoints: Endpoints,
    private readonly credentials: Credentials,
    private readonly closed: AbortSignal,
    readonly timeoutMs: number,
  ) {
    closed.addEventListener("abort", () => this.#calls.forEach((call) => call.abort(closedError())));
  }

  /** Runs work under a signal that aborts when a call's time is up, with parent, or when the client is closed. */
  limited<T>(parent: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>, moreMs = 0): Promise<T> {
    if (this.closed.aborted) return Promise.reject(closedError());
    return within(Math.min(this.timeoutMs + moreMs, longestTimerMs), parent, (limit) => {
      this.#calls.add(limit);
      return work(limit.signal).finally(() => this.#calls.delete(limit));
    });
  }

  /** Returns a caller whose calls are part of a session, while there is one. */
  on(session: () => Belonging | undefined): Caller {
    return { call: (call) => this.call(call, session()), limited: (parent, work) => this.limited(parent, work) };
  }

  /** Makes the calls of a region's sessions go first to where reply came from. */
  stay(region: string, reply: Reply): void {
    this.endpoints.stay(region, reply.from);
  }

  /** Resolves with a reply of status 2xx. */
  call(call: Call, session?: Belonging): Promise<Reply> {
    if (session)
      call = { near: session.region, ...call, headers: { ...call.headers, "Roskva-Session": session.token } };
    return this.limited(call.signal, (signal) => this.#repeat(call, session, signal), call.waitMs);
  }

  async #repeat(call: Call, session: Belonging | undefined, signal: AbortSignal): Promise<Reply> {
    const backoff = new Backoff(100, 2000);
    const tried = new Set<string>();
    let last: RoskvaError | undefined;
    let inDoubt = false;
    let refusals = 0;
    let retried = false;
    this.#budget.called();
    while (!signal.aborted) {
      const stay = call.near && tried.size === 0 ? this.endpoints.stayOf(call.near) : undefined;
      // A silent node's rest is over by the time that the next has been silent too.
      const elsewhere = last?.code === "version_not_reached" || last?.code === "network";
      const base = stay ?? this.endpoints.pick(elsewhere ? tried : undefined);
      tried.add(base);
      const outcome = await this.#try(base, call, session, signal);
      if (!("error" in outcome)) {
        if (retried) this.#budget.served();
        return outcome;
      }
      const { error, final, retryAfterMs = 0 } = outcome;
      if (final) throw inDoubt && !settling.includes(error.code) ? unknownOutcome(error) : error;
      inDoubt ||= call.write === true && ["network", "bad_gateway", "outcome_unknown"].includes(error.code);
      if (!signal.aborted) last = error;
      if (error.status === 401) {
        if (++refusals > 1) throw inDoubt ? unknownOutcome(error) : error;
      } else if (error.code !== "redirected" || tried.has(this.endpoints.pick())) {
        await sleep(spread(retryAfterMs) + backoff.next(), signal);
        while (!signal.aborted && !this.#budget.retry()) await sleep(backoff.next(), signal);
        retried = true;
      }
    }
    if (call.signal?.aborted || this.closed.aborted) throw signal.reason;
    last ??= new RoskvaError("network", `no node answered within ${this.timeoutMs} ms; try again`);
    throw inDoubt ? unknownOutcome(last) : last;
  }

  async #try(base: string, call: Call, session: Belonging | undefined, signal: AbortSignal): Promise<Reply | Setback> {
    let token: string;
    try {
      token = await abortable(this.credentials.get(), signal);
    } catch (cause) {
      return { error: cause instanceof RoskvaError ? cause : new RoskvaError("token_failed", "no credential in time") };
    }
    let reply: Reply;
    try {
      reply = await send(base, base + call.path, token, call, signal);
      const target = redirection(reply, base + call.path);
      const owner = target && this.endpoints.owner(target);
      if (target && owner) {
        this.endpoints.failed(base);
        base = owner;
        reply = await send(base, target, token, call, signal);
      }
    } catch (cause) {
      if (!signal.aborted) this.endpoints.failed(base);
      const detail = `${base} did not answer; check the URL, the network and, in a browser, the nodes' cors_origins`;
      return { error: new RoskvaError("network", detail, { cause }) };
    }
    return this.#judge(base, token, session, reply);
  }

  #judge(base: string, token: string, session: Belonging | undefined, reply: Reply): Reply | Setback {
    const { status } = reply;
    // A browser shows a redirect as status 0, and hides where it leads. Some known region serves, so the next is tried.
    if (status === 0 || status === 307) {
      this.endpoints.failed(base);
      const detail = `${base} does not serve now, and neither does any other known address; add the other regions to urls`;
      return { error: new RoskvaError("redirected", detail, { status: 307 }) };
    }
    // That a node serves a session does not show that it serves other calls, for its region may be draining.
    if (status < 500 && session) this.endpoints.stay(session.region, base);
    else if (status < 500) this.endpoints.succeeded(base);
    if (status < 300) return reply;
    if (status === 401) this.credentials.refused(token);
    const error = problem(base, reply);
    // A node that lacks a version may be right, for a failover may have stranded it. The read after the "unknown" that
    // follows must go to that node, and not to a region that still holds the version.
    if (status >= 500 && error.code !== "version_not_reached") this.endpoints.failed(base);
    if (status < 500 && ![401, 408, 429].includes(status)) return { error, final: true };
    return { error, retryAfterMs: retryAfter(reply.headers.get("Retry-After") ?? "") };
  }
}

function send(from: string, url: string, token: string, call: Call, signal: AbortSignal): Promise<Reply> {
  return within(tryTimeoutMs + (call.waitMs ?? 0) + (call.body?.length ?? 0) * msPerByte, signal, async (limit) => {
    const response = await fetch(url, {
      method: call.method,
      headers: { ...call.headers, Authorization: `Bearer ${token}` },
      body: (call.body ?? null) as BodyInit | null,
      // fetch would follow to any host, and without the credential.
      redirect: "manual",
      cache: "no-store",
      signal: limit.signal,
    });
    const { status, headers } = response;
    return { status, headers, bytes: new Uint8Array(await response.arrayBuffer()), from };
  });
}

function redirection(reply: Reply, from: string): string | undefined {
  const location = reply.status === 307 ? reply.headers.get("Location") : null;
  return location ? new URL(location, from).href : undefined;
}

function problem(base: string, reply: Reply): RoskvaError {
  const { status } = reply;
  try {
    const { code, detail } = json<{ code?: unknown; detail?: unknown }>(reply);
    if (typeof code === "string") return new RoskvaError(code, String(detail), { status });
  } catch {
    // It is a proxy's own page.
  }
  const detail = `${base} answered with status ${status} and no problem document; check the URL and any proxy in between`;
  return new RoskvaError(status >= 500 ? "bad_gateway" : "bad_reply", detail, { status });
}

function unknownOutcome(cause: RoskvaError): RoskvaError {
  const detail = `the write may have been made; read the object, or repeat it with the same idempotencyKey (${cause.message})`;
  return new RoskvaError("outcome_unknown", detail, { status: cause.status, cause });
}

export function json<T>({ bytes, status }: Reply): T {
  try {
    return JSON.parse(new TextDecoder().decode(bytes)) as T;
  } catch (cause) {
    throw new RoskvaError("bad_reply", "the reply is not JSON; check that the URL is a Roskva node's", {
      status,
      cause,
    });
  }
}
