/** Every error of joblock's own. A refused run is not an error. */
export class LockError extends Error {
  override name = 'LockError';
  /** `JOBLOCK_BUSY` is for `forget` of a job that is running. */
  readonly code: 'JOBLOCK_INVALID' | 'JOBLOCK_STORE' | 'JOBLOCK_LOST' | 'JOBLOCK_BUSY' =
    'JOBLOCK_BUSY';
}

/** A name or an option is bad, or two options do not go together. */
export class InvalidArgumentError extends LockError {
  override name = 'InvalidArgumentError';
  override readonly code = 'JOBLOCK_INVALID';
}

/** The store cannot be used. */
export class StoreError extends LockError {
  override name = 'StoreError';
  override readonly code = 'JOBLOCK_STORE';
  /** The system's error, if it gave one. It is negative, as in Node's own errors. */
  errno: number | undefined;
}

/** The lock was lost before its release, so another run may have overlapped this one. */
export class LockLostError extends LockError {
  override name = 'LockLostError';
  override readonly code = 'JOBLOCK_LOST';
}
