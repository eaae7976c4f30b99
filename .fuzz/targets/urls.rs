#![no_main]

use joblock::host::fuzz::URLS;

libfuzzer_sys::fuzz_target!(init: URLS.sow(), |input: &[u8]| (URLS.run)(input));
