//! From an open socket to a session: TLS, and the password.

use std::io::Read;
use std::sync::Arc;

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{self, ScramSha256};
use postgres_protocol::message::backend::{AuthenticationSaslBody, Message};
use postgres_protocol::message::frontend;
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5912 as oid;

use super::client::{Client, fault_of};
use crate::store::db::address::{Address, ChannelBinding};
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::stream::{self, Encryption, Stream, Traffic};

pub const APPLICATION_NAME: &str = "joblock";
/// `postgres-protocol` refuses more, lest a false server keep the client computing.
const MOST_ITERATIONS: u64 = 100_000;

pub fn connect(address: &Address, traffic: &Arc<Traffic>) -> Answer<Client> {
    let user = address.user_to_log_in()?;
    stream::connect(address, traffic, |stream, encryption| {
        log_in(stream, encryption, address, &user)
    })
}

fn log_in(
    stream: Stream,
    encryption: &Encryption,
    address: &Address,
    user: &str,
) -> Answer<Client> {
    let mut client = Client::new(stream);
    if encryption.is_wanted {
        start_tls(&mut client, encryption)?;
    }
    let mut parameters = vec![
        ("user", user),
        ("database", &address.database),
        ("application_name", APPLICATION_NAME),
        ("client_encoding", "UTF8"),
    ];
    parameters.extend(address.server_options.as_deref().map(|options| ("options", options)));
    client.send(|output| frontend::startup_message(parameters, output))?;
    authenticate(&mut client, address, user)?;
    loop {
        match receive(&mut client)? {
            Message::BackendKeyData(body) => {
                client.backend = (body.process_id(), body.secret_key())
            }
            Message::ParameterStatus(body) if body.name()? == "crdb_version" => {
                return Err(Fault::Failed(
                    "it is CockroachDB, which grants a session's advisory lock to all who ask"
                        .into(),
                ));
            }
            Message::ParameterStatus(body) if body.name()? == "server_version" => {
                if body.value()?.contains("-YB-") {
                    return Err(Fault::Failed(
                        "it is YugabyteDB, whose advisory locks can be switched off in silence"
                            .into(),
                    ));
                }
                let major = body.value()?.split(|it: char| !it.is_ascii_digit()).next();
                client.version = major.and_then(|major| major.parse().ok()).unwrap_or(0);
            }
            Message::ReadyForQuery(_) => {
                client.says_goodbye = true;
                return Ok(client);
            }
            _ => {}
        }
    }
}

/// Has the server cancel what the session is doing, and waits until it has told the session so.
pub fn cancel(client: &Client, address: &Address) -> Answer<()> {
    let (process, secret) = client.backend;
    let mut messenger = Client::new(Stream::open(address, &Traffic::new())?);
    messenger.send(|output| {
        frontend::cancel_request(process, secret, output);
        Ok(())
    })?;
    // Its only answer is to hang up.
    messenger.is_answered_within(address.timing.statement).map(drop)
}

/// Reads one byte and no more: what followed it in plain text must not pass for encrypted.
fn start_tls(client: &mut Client, encryption: &Encryption) -> Answer<()> {
    client.send(|output| {
        frontend::ssl_request(output);
        Ok(())
    })?;
    let mut answer = [0];
    let read = client.stream.read_exact(&mut answer);
    if answer == *b"N" {
        return encryption.do_without();
    }
    encryption.begin();
    read?;
    if answer != *b"S" {
        return Err(Fault::broken("the server did not understand the request for TLS"));
    }
    encryption.shake_hands(&mut client.stream)
}

fn authenticate(client: &mut Client, address: &Address, user: &str) -> Answer<()> {
    let password = || address.password_of(user).map_err(Fault::broken);
    let request = receive(client)?;
    let method = match request {
        Message::AuthenticationOk => "none",
        Message::AuthenticationCleartextPassword => "password",
        Message::AuthenticationMd5Password(_) => "md5",
        Message::AuthenticationSasl(_) => "scram-sha-256",
        _ => return Err(unknown_method()),
    };
    if !address.logins.contains(&method) {
        return Err(Fault::broken(format_args!(
            "the server's login method is \"{method}\", which require_auth or PGREQUIREAUTH forbids"
        )));
    }
    match request {
        Message::AuthenticationSasl(offer) => scram(client, &offer, &password()?, address)?,
        _ if address.channel_binding == ChannelBinding::Require => return Err(unbound()),
        Message::AuthenticationOk => return Ok(()),
        Message::AuthenticationCleartextPassword => {
            let password = password()?;
            client.send(|output| frontend::password_message(&password, output))?;
        }
        Message::AuthenticationMd5Password(body) => {
            let hash = md5_hash(user.as_bytes(), &password()?, body.salt());
            client.send(|output| frontend::password_message(hash.as_bytes(), output))?;
        }
        _ => return Err(unknown_method()),
    }
    match receive(client)? {
        Message::AuthenticationOk => Ok(()),
        _ => Err(Fault::nonsense()),
    }
}

fn scram(
    client: &mut Client,
    offer: &AuthenticationSaslBody,
    password: &[u8],
    address: &Address,
) -> Answer<()> {
    let offered: Vec<_> = offer.mechanisms().collect()?;
    let hash = client.stream.certificate().and_then(|certificate| binding_hash(certificate));
    let (mechanism, binding) =
        match hash.filter(|_| address.channel_binding != ChannelBinding::Disable) {
            Some(hash) if offered.contains(&sasl::SCRAM_SHA_256_PLUS) => {
                (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
            }
            _ if address.channel_binding == ChannelBinding::Require => return Err(unbound()),
            _ if !offered.contains(&sasl::SCRAM_SHA_256) => return Err(unknown_method()),
            Some(_) => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
            None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
        };
    let mut scram = ScramSha256::new(password, binding);
    client.send(|output| frontend::sasl_initial_response(mechanism, scram.message(), output))?;
    let Message::AuthenticationSaslContinue(challenge) = receive(client)? else {
        return Err(Fault::nonsense());
    };
    check_iterations(challenge.data())?;
    scram.update(challenge.data())?;
    client.send(|output| frontend::sasl_response(scram.message(), output))?;
    let Message::AuthenticationSaslFinal(proof) = receive(client)? else {
        return Err(Fault::nonsense());
    };
    Ok(scram.finish(proof.data())?)
}

fn check_iterations(challenge: &[u8]) -> Answer<()> {
    let challenge = String::from_utf8_lossy(challenge);
    match challenge.split(',').find_map(|part| part.strip_prefix("i=")?.parse::<u64>().ok()) {
        Some(count) if count > MOST_ITERATIONS => Err(Fault::Failed(format!(
            "this user's password is stored with {count} SCRAM iterations: \
             set it again with scram_iterations at {MOST_ITERATIONS} or less"
        ))),
        _ => Ok(()),
    }
}

/// RFC 5929: the certificate is hashed as it was for its signature, but at least by SHA-256.
fn binding_hash(certificate: &[u8]) -> Option<Vec<u8>> {
    Some(match Certificate::from_der(certificate).ok()?.signature_algorithm.oid {
        oid::SHA_1_WITH_RSA_ENCRYPTION
        | oid::SHA_256_WITH_RSA_ENCRYPTION
        | oid::ECDSA_WITH_SHA_256 => Sha256::digest(certificate).to_vec(),
        oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => {
            Sha384::digest(certificate).to_vec()
        }
        oid::SHA_512_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_512 => {
            Sha512::digest(certificate).to_vec()
        }
        _ => return None,
    })
}

/// During a login, every error is the end.
fn receive(client: &mut Client) -> Answer<Message> {
    loop {
        match client.receive()? {
            Message::ErrorResponse(body) => return Err(Fault::broken(fault_of(body.fields()))),
            Message::NoticeResponse(_) => {}
            message => return Ok(message),
        }
    }
}

fn unbound() -> Fault {
    Fault::broken(
        "channel_binding=require needs TLS and a SCRAM password: set them up, or take it out",
    )
}

fn unknown_method() -> Fault {
    Fault::broken("the server asks for a login that joblock lacks: use scram-sha-256 for this user")
}
