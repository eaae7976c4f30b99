//! The targets of `make fuzz`, which the property tests run too. No input may make one panic.

mod conversations;
mod formats;
mod pieces;
mod servers;
mod urls;

use super::{mysql, postgres};

/// What reads some bytes, and well-formed inputs to start from.
pub struct Target {
    /// Reads them.
    pub run: fn(&[u8]),
    /// The inputs.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// PostgreSQL's client, from the login on.
pub const POSTGRES: Target = Target {
    run: |input| drop(servers::talk(&postgres::DIALECT, input)),
    seeds: conversations::postgres::all,
};

/// MySQL's client, from the greeting on.
pub const MYSQL: Target = Target {
    run: |input| drop(servers::talk(&mysql::DIALECT, input)),
    seeds: conversations::mysql::all,
};

/// URLs, password files and certificates.
pub const URLS: Target = Target { run: urls::read, seeds: urls::seeds };

/// Everything that a store keeps.
pub const FORMATS: Target = Target { run: formats::read, seeds: formats::seeds };

impl Target {
    /// Puts the seeds in the directory that `FUZZ_CORPUS` names, if it names one.
    #[cfg(fuzzing)]
    pub fn sow(&self) {
        let Some(corpus) = std::env::var_os("FUZZ_CORPUS") else { return };
        for (number, seed) in (self.seeds)().iter().enumerate() {
            let file = std::path::Path::new(&corpus).join(format!("seed-{number}"));
            std::fs::write(file, seed).expect("the corpus must be a writable directory");
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::seeded;

    /// A seed in which a few stretches have been replaced, mostly by as many bytes.
    fn damaged(target: &Target) -> impl Strategy<Value = Vec<u8>> + use<> {
        let byte = prop_oneof![any::<u8>(), select(&b"\0\x01\x7f\xfb\xfe\xff09-\"%@/?"[..])];
        let change = (any::<Index>(), vec(byte, 0..5), prop_oneof![3 => Just(0), 1 => 0..9usize]);
        (select((target.seeds)()), vec(change, 1..4)).prop_map(|(mut input, changes)| {
            for (start, bytes, more) in changes {
                let start = start.index(input.len() + 1);
                let end = input.len().min(start + bytes.len() + more);
                input.splice(start..end, bytes);
            }
            input
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

        #[test]
        fn no_server_makes_postgresqls_client_panic(input in damaged(&POSTGRES)) {
            (POSTGRES.run)(&input);
        }

        #[test]
        fn no_server_makes_mysqls_client_panic(input in damaged(&MYSQL)) {
            (MYSQL.run)(&input);
        }

        #[test]
        fn no_url_makes_its_reader_panic(input in damaged(&URLS)) {
            (URLS.run)(&input);
        }

        #[test]
        fn no_stored_text_makes_its_reader_panic(input in damaged(&FORMATS)) {
            (FORMATS.run)(&input);
        }
    }

    #[test]
    fn a_conversation_is_understood_whole_and_is_an_error_if_cut_short() {
        for (dialect, input) in [
            (&postgres::DIALECT, conversations::postgres::whole()),
            (&mysql::DIALECT, conversations::mysql::whole()),
        ] {
            servers::talk(dialect, &input).unwrap();
            for end in (0..input.len() - 1).step_by(7) {
                assert!(servers::talk(dialect, &input[..end]).is_err(), "{end}");
            }
        }
    }

    #[test]
    fn no_room_is_made_for_what_a_server_only_announces() {
        let error = servers::talk(&postgres::DIALECT, b"R\xff\xff\xff\xf0").unwrap_err();
        assert!(error.to_string().contains("makes no sense"), "{error}");
    }

    #[test]
    fn no_byte_of_a_greeting_makes_its_reader_overflow() {
        let greeting = pieces::split(&conversations::mysql::whole()).remove(0);
        for place in 4..greeting.len() {
            let mut damaged = greeting.clone();
            damaged[place] = 0x83;
            assert!(servers::talk(&mysql::DIALECT, &damaged).is_err());
        }
    }

    #[test]
    fn an_answer_that_never_ends_is_given_up() {
        let error = servers::talk(&mysql::DIALECT, &conversations::mysql::endless()).unwrap_err();
        assert!(error.to_string().contains("too long"), "{error}");
    }
}
