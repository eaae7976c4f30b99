#![no_main]

use joblock::host::fuzz::MYSQL;

libfuzzer_sys::fuzz_target!(init: MYSQL.sow(), |input: &[u8]| (MYSQL.run)(input));
