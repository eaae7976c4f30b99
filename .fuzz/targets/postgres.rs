#![no_main]

use joblock::host::fuzz::POSTGRES;

libfuzzer_sys::fuzz_target!(init: POSTGRES.sow(), |input: &[u8]| (POSTGRES.run)(input));
