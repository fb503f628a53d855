import { RoskvaError, type Report } from "./error.js";
import { abortable, within } from "./time.js";
import type { Options } from "./types.js";

const askTimeoutMs = 30_000;
const minRenewalMs = 250;
const skewedRenewalMs = 60_000;

/** The current credential, which the connection and all calls share. */
export class Credentials {
  #token: string | undefined;
  #renewAt = Infinity;
  #asking: Promise<string> | undefined;

  constructor(
    private readonly source: Options["token"],
    private readonly closed: AbortSignal,
    private readonly report: Report,
  ) {}

  /** When `get` will next ask the application, as a time of `Date.now`. */
  get renewAt(): number {
    return this.#renewAt;
  }

  async get(): Promise<string> {
    if (typeof this.source === "string") return checked(this.source);
    if (this.#token !== undefined && Date.now() < this.#renewAt) return this.#token;
    return (this.#asking ??= this.#ask(this.source).finally(() => (this.#asking = undefined)));
  }

  /** Notes that a server has refused token. */
  refused(token: string): void {
    if (this.#token === token) this.#token = undefined;
  }

  async #ask(source: () => string | Promise<string>): Promise<string> {
    try {
      this.#token = checked(
        await within(askTimeoutMs, this.closed, ({ signal }) => abortable(Promise.resolve(source()), signal)),
      );
    } catch (cause) {
      const error = new RoskvaError("token_failed", "the token callback gave no credential; see the cause", { cause });
      // A renewal comes early, so the credential in hand may still be good.
      if (this.#token === undefined || this.closed.aborted) throw error;
      this.report(error);
    }
    this.#renewAt = Date.now() + renewalDelay(this.#token);
    return this.#token;
  }
}

/** fetch would refuse such a credential too, but would quote it in its error. */
export function checked(token: unknown): string {
  if (typeof token === "string" && /^[ -~]+$/.test(token)) return token;
  throw new RoskvaError("bad_request", "the token must be an API key or a JWT: printable ASCII, and not empty");
}

/** Half of what is left of a JWT's life, which leaves room for a late timer and for more tries. */
function renewalDelay(token: string): number {
  const left = expiry(token) - Date.now();
  // By this machine's clock it has expired already, so that clock is no guide.
  return left <= 0 ? skewedRenewalMs : Math.max(left / 2, minRenewalMs);
}

function expiry(token: string): number {
  try {
    const claims = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
    const { exp } = JSON.parse(atob(claims)) as { exp?: unknown };
    return typeof exp === "number" ? exp * 1000 : Infinity;
  } catch {
    return Infinity; // An API key.
  }
}
