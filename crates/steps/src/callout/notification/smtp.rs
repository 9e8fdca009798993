//! Reads `SMTP_CONFIG`, a connection URL in Nodemailer's dialect.

use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::{AsyncSmtpTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::SetupError;

pub(super) const SETTING: &str = "SMTP_CONFIG";

/// Options that tune a connection pool or logging, and mean nothing for a single mail.
const IGNORED_OPTIONS: [&str; 5] = ["pool", "maxConnections", "maxMessages", "logger", "debug"];

pub(super) struct Server {
    host: String,
    port: u16,
    encryption: Encryption,
    hello: Option<String>,
    pub user: Option<String>,
    password: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encryption {
    Implicit,
    StartTls,
    StartTlsIfOffered,
    None,
}

impl Server {
    pub fn parse(url: &str) -> Result<Self, SetupError> {
        let invalid = || {
            let expected = "is not a URL like smtp://user:password@host:port (percent-encode the password)";
            SetupError::invalid(SETTING, expected)
        };
        let url = Url::parse(url).map_err(|_| invalid())?;
        let host = url.host_str().ok_or_else(invalid)?.trim_matches(['[', ']']).to_owned();
        // A stray `@` means that `/`, `?` or `#` in the password cut the URL in the wrong place.
        let cut_wrongly = url[url::Position::BeforePath..].contains('@');
        if cut_wrongly || !matches!(url.scheme(), "smtp" | "smtps") {
            return Err(invalid());
        }

        let (mut secure, mut require_tls, mut ignore_tls, mut hello) =
            (url.scheme() == "smtps", None, false, None);
        for (option, value) in url.query_pairs() {
            let flag = || match &*value {
                "true" | "1" => Ok(true),
                "false" | "0" => Ok(false),
                _ => Err(SetupError::invalid(SETTING, format!("needs true or false for {option}"))),
            };
            match &*option {
                "secure" => secure = flag()?,
                "requireTLS" => require_tls = Some(flag()?),
                "ignoreTLS" => ignore_tls = flag()?,
                "name" => hello = Some(value.into_owned()),
                option if IGNORED_OPTIONS.contains(&option) => {}
                option => return Err(SetupError::Unsupported(format!("the {SETTING} option {option:?}"))),
            }
        }

        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = Some(decode(url.username())).filter(|user| !user.is_empty());
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let password_would_travel = user.is_some() && !is_local;
        let encryption = match (secure, require_tls, ignore_tls) {
            (true, ..) => Encryption::Implicit,
            (_, Some(true), _) => Encryption::StartTls,
            (.., true) => Encryption::None,
            (_, None, _) if password_would_travel => Encryption::StartTls,
            _ => Encryption::StartTlsIfOffered,
        };
        let port = url.port().unwrap_or(if secure { 465 } else { 587 });
        Ok(Self { host, port, encryption, hello, user, password: decode(url.password().unwrap_or_default()) })
    }

    pub fn transport(self) -> Result<AsyncSmtpTransport<Tokio1Executor>, SetupError> {
        let parameters = || {
            TlsParameters::new(self.host.clone())
                .map_err(|error| SetupError::invalid(SETTING, format!("needs TLS: {error}")))
        };
        let tls = match self.encryption {
            Encryption::Implicit => Tls::Wrapper(parameters()?),
            Encryption::StartTls => Tls::Required(parameters()?),
            Encryption::StartTlsIfOffered => Tls::Opportunistic(parameters()?),
            Encryption::None => Tls::None,
        };
        let mut builder =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(self.host).port(self.port).tls(tls);
        if let Some(user) = self.user {
            builder = builder.credentials(Credentials::new(user, self.password));
        }
        if let Some(name) = self.hello {
            builder = builder.hello_name(ClientId::Domain(name));
        }
        Ok(builder.build())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_leaves_the_machine_unencrypted_only_on_request() {
        for (url, port, encryption) in [
            ("smtp://mail.test", 587, Encryption::StartTlsIfOffered),
            ("smtp://u:p@mail.test/", 587, Encryption::StartTls),
            ("smtp://u:p@[::1]:25", 25, Encryption::StartTlsIfOffered),
            ("smtp://u:p@mail.test?requireTLS=false", 587, Encryption::StartTlsIfOffered),
            ("smtp://u:p@mail.test/?ignoreTLS=true&pool=true", 587, Encryption::None),
            ("smtp://mail.test?secure=true", 465, Encryption::Implicit),
            ("smtps://u:p@mail.test", 465, Encryption::Implicit),
        ] {
            let server = Server::parse(url).unwrap();
            assert_eq!((server.port, server.encryption), (port, encryption), "{url}");
        }
    }

    #[test]
    fn a_password_that_breaks_the_url_stays_out_of_the_error() {
        for url in
            ["smtp://u:12?s3cret@mail.test", "smtp://u:s3cret/x@mail.test", "smtp://u:1#s3cret@mail.test"]
        {
            let error = Server::parse(url).err().unwrap().to_string();
            assert!(error.contains("percent-encode") && !error.contains("s3cret"), "{error}");
        }
    }
}
