// Keep two runs of a job from overlapping, and record how each run ended.

export * from './errors';
export * from './lock';
export * from './monitor';
export type * from './option-types';
export type { Run } from './run';
export type { PastRun, Status } from './status';
