/** A fault, with a stable code: one of the server's, or one of those in the library's manual. */
export class RoskvaError extends Error {
  override readonly name = "RoskvaError";
  readonly code: string;
  /** The HTTP status, or 0 if there was no reply. */
  readonly status: number;

  constructor(code: string, detail: string, options: { status?: number; cause?: unknown } = {}) {
    super(detail, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.status = options.status ?? 0;
  }
}

export type Report = (error: RoskvaError) => void;

export function closedError(): RoskvaError {
  return new RoskvaError("closed", "the client is closed; make a new one");
}
