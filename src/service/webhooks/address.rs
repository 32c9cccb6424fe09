//! Where a webhook may lead.

use std::net::IpAddr;

use reqwest::{
    Url,
    dns::{Addrs, Name, Resolve, Resolving},
};

/// Clouds keep a machine's credentials at such addresses.
fn is_link_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2]
        }
    }
}

pub fn check(url: &str) -> Result<(), &'static str> {
    let parsed = Url::parse(url).ok().filter(|parsed| {
        matches!(parsed.scheme(), "http" | "https") && url.len() <= 2000 && !url.contains('\0')
    });
    let parsed = parsed.ok_or("must be an http or https address of at most 2000 characters")?;
    let literal = parsed.host_str().unwrap_or_default().trim_matches(['[', ']']).parse();
    if literal.is_ok_and(is_link_local) { Err("is a link-local address") } else { Ok(()) }
}

/// Checks a name's addresses at each connection, since they may change.
pub struct Guarded;

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if addresses.iter().any(|address| is_link_local(address.ip())) {
                return Err("the name leads to a link-local address".into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[test]
fn link_local_addresses_are_refused_however_they_are_spelt() {
    for host in [
        "169.254.0.7",
        "2851995655",
        "0xa9.0xfe.0.7",
        "[fe80::7]",
        "[::ffff:169.254.0.7]",
        "[fd00:ec2::7]",
        "user@169.254.0.7:80",
    ] {
        assert_eq!(check(&format!("http://{host}/")), Err("is a link-local address"), "{host}");
    }
    assert!(
        check("https://example.org/hook").is_ok()
            && check("http://127.0.0.1:9/").is_ok()
            && check("file:///etc/passwd").is_err()
    );
}
