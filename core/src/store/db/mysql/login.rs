//! From an open socket to a session: TLS, and the password.

use std::sync::Arc;

use mysql_common::constants::{CapabilityFlags as Can, UTF8MB4_GENERAL_CI};
use mysql_common::crypto::rsa::{GetRandom, Pkcs1OaepPadding, PublicKey};
use mysql_common::io::ParseBuf;
use mysql_common::num_bigint::BigUint;
use mysql_common::packets::{AuthPlugin, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use x509_cert::der::Decode;
use x509_cert::der::asn1::UintRef;
use x509_cert::spki::SubjectPublicKeyInfoRef;

use super::client::{Client, LARGEST_PACKET, OK};
use crate::store::db::address::Address;
use crate::store::db::fault::{Answer, Fault};
use crate::store::db::stream::{self, Encryption, Stream, Traffic};

/// `FOUND_ROWS` makes an update count the rows that it matched, changed or not.
const CAPABILITIES: Can = Can::CLIENT_PROTOCOL_41
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_LONG_PASSWORD)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_PLUGIN_AUTH)
    .union(Can::CLIENT_CONNECT_WITH_DB)
    .union(Can::CLIENT_MULTI_STATEMENTS)
    .union(Can::CLIENT_MULTI_RESULTS)
    .union(Can::CLIENT_FOUND_ROWS);
/// The first version with utf8mb4, which the library is told of so that it asks for that.
const VERSION: (u16, u16, u16) = (5, 5, 3);
const NONCE_SIZE: usize = 20;
/// In a greeting, counted from the end of the version.
const PLACE_OF_NONCE_SIZE: usize = 20;
/// What one block of a 2048-bit RSA key holds, less the closing zero.
const LONGEST_ENCRYPTED_PASSWORD: usize = 213;

/// Servers that speak the protocol but lack its locks, by a word in their version.
const LOOK_ALIKES: [(&[&str], &str); 3] = [
    (&["-TiDB-"], "it is TiDB, whose locks expire while their session lives"),
    (&["-cluster", "-ndb-"], "it is a node of NDB Cluster, and nodes do not share their locks"),
    (
        &["-Vitess", "-PlanetScale"],
        "it is Vitess, which keeps a lock in another session than its client's statements",
    ),
];

// What the server says during a login.
const MORE: u8 = 0x01;
const SWITCH: u8 = 0xfe;
const PASSWORD_WAS_CACHED: u8 = 3;
const SEND_PASSWORD: u8 = 4;
/// The client's answer to the last, when it has no safe way to.
const SEND_PUBLIC_KEY: u8 = 2;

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
    let greeting = client.receive()?;
    let greeting = read_greeting(&greeting).ok_or_else(Fault::nonsense)?;
    // What followed in plain text must not pass for encrypted.
    if client.has_unread_input() {
        return Err(Fault::nonsense());
    }
    let version = greeting.server_version_str();
    for (words, problem) in LOOK_ALIKES {
        if words.iter().any(|word| version.contains(word)) {
            return Err(Fault::broken(problem));
        }
    }
    let mut capabilities = CAPABILITIES & greeting.capabilities();
    if encryption.is_wanted && greeting.capabilities().contains(Can::CLIENT_SSL) {
        capabilities |= Can::CLIENT_SSL;
        let request = SslRequest::new(capabilities, LARGEST_PACKET, UTF8MB4_GENERAL_CI as u8);
        client.send(&serialize(&request))?;
        encryption.shake_hands(client.stream())?;
    } else if encryption.is_wanted {
        encryption.do_without()?;
    }

    let method = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut nonce =
        [greeting.scramble_1_ref(), greeting.scramble_2_ref().unwrap_or_default()].concat();
    nonce.resize(NONCE_SIZE, 0);
    client.send(&serialize(&HandshakeResponse::new(
        Some(proof(&method, &nonce, address)?),
        VERSION,
        Some(user.as_bytes()),
        Some(address.database.as_bytes()),
        Some(method),
        capabilities,
        None,
        LARGEST_PACKET,
    )))?;
    loop {
        match &client.receive()?[..] {
            [OK, ..] => break,
            [SWITCH] => return Err(lacking(&AuthPlugin::MysqlOldPassword)),
            [SWITCH, request @ ..] => {
                let mut parts = request.splitn(2, |&byte| byte == 0);
                let method = AuthPlugin::from_bytes(parts.next().unwrap_or_default());
                nonce = parts.next().unwrap_or_default().into();
                // The others' nonce ends in a zero that is no part of it.
                if method != AuthPlugin::Ed25519 {
                    nonce.resize(NONCE_SIZE, 0);
                }
                client.send(&proof(&method, &nonce, address)?)?;
            }
            [MORE, PASSWORD_WAS_CACHED] => {}
            [MORE, SEND_PASSWORD] => send_password(&mut client, &nonce, address)?,
            _ => return Err(Fault::nonsense()),
        }
    }
    client.says_goodbye = true;
    Ok(client)
}

/// `mysql_common` takes the nonce's size for a signed byte, and overflows on a large one.
fn read_greeting(packet: &[u8]) -> Option<HandshakePacket<'_>> {
    let after_version = packet.get(1..)?.splitn(2, |&byte| byte == 0).nth(1)?;
    i8::try_from(*after_version.get(PLACE_OF_NONCE_SIZE)?).ok()?;
    ParseBuf(packet).parse(()).ok()
}

fn proof(method: &AuthPlugin, nonce: &[u8], address: &Address) -> Answer<Vec<u8>> {
    use AuthPlugin::{CachingSha2Password, Ed25519, MysqlNativePassword};

    if !matches!(method, CachingSha2Password | Ed25519 | MysqlNativePassword) {
        return Err(lacking(method));
    }
    let proof = method.gen_data(address.password.as_deref(), nonce);
    Ok(proof.map(|proof| serialize(&proof)).unwrap_or_default())
}

/// MySQL hides that a user does not exist by asking for a method at random.
fn lacking(method: &AuthPlugin) -> Fault {
    Fault::Failed(format!(
        "the server asks for the login method \"{}\", which joblock lacks: check the \
         user name, as an unknown user is asked this too, or else use mysql_native_password, \
         caching_sha2_password or ed25519 for this user",
        method.as_bytes().escape_ascii()
    ))
}

/// `caching_sha2_password` needs the password itself at a user's first login.
fn send_password(client: &mut Client, nonce: &[u8], address: &Address) -> Answer<()> {
    let password = address.password.clone().unwrap_or_default() + "\0";
    if address.socket.is_some() || client.stream().certificate().is_some() {
        return client.send(password.as_bytes());
    }
    if password.len() > LONGEST_ENCRYPTED_PASSWORD + 1 {
        return Err(Fault::Failed("a password of this length can be sent only over TLS".into()));
    }
    client.send(&[SEND_PUBLIC_KEY])?;
    let answer = client.receive()?;
    let key = answer.strip_prefix(&[MORE]).and_then(public_key);
    let key = key
        .ok_or_else(|| Fault::Failed("the server has no RSA key for this login: use TLS".into()))?;
    let masked: Vec<u8> = password.bytes().zip(nonce.iter().cycle()).map(|(a, b)| a ^ b).collect();
    client.send(&key.encrypt_block(masked, Pkcs1OaepPadding::new(GetRandom)))
}

/// `mysql_common`'s own reader panics on a key that is malformed or too small.
fn public_key(pem: &[u8]) -> Option<PublicKey> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?;
    let key = SubjectPublicKeyInfoRef::from_der(&der).ok()?.subject_public_key;
    let numbers = Vec::<UintRef>::from_der(key.as_bytes()?).ok()?;
    let [modulus, exponent] = numbers[..] else { return None };
    let [modulus, exponent] = [modulus, exponent].map(|it| BigUint::from_bytes_be(it.as_bytes()));
    let is_usual = (2048..=16384).contains(&modulus.bits()) && exponent.bits() <= 64;
    is_usual.then(|| PublicKey::new(modulus, exponent))
}

fn serialize(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
