//! The addon. The API that users see is built on it in `lib/`, and `lib/native.ts` has its types.

// napi exports nothing from a test build, so all of this would count as unused.
#![cfg(not(test))]

mod answer;
mod departure;
mod holder;
mod monitor;
mod options;
mod run;
mod threads;
