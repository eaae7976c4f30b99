#![no_main]

use joblock::host::fuzz::FORMATS;

libfuzzer_sys::fuzz_target!(init: FORMATS.sow(), |input: &[u8]| (FORMATS.run)(input));
