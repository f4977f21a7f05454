//! Requests to symbol and source servers. Proxies come from the usual environment variables, or on Windows from the system's settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use ureq::config::RedirectAuthHeaders;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};

const MAX_DOWNLOAD_BYTES: u64 = 16 << 30;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A server that asks for a longer pause is taken to be down.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How much is put up with from a server.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// How long it may stay silent.
    pub silence: Option<Duration>,
    /// How long a whole download may take.
    pub total_time: Option<Duration>,
    pub most_bytes: u64,
    pub retries: u32,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            silence: Some(Duration::from_secs(15)),
            total_time: None,
            most_bytes: MAX_DOWNLOAD_BYTES,
            retries: 2,
        }
    }
}

impl Patience {
    /// As debuginfod-client-config(7) has it. Such a server may unpack a package before it answers.
    pub fn of_debuginfod(variable: impl Fn(&str) -> String) -> Self {
        const DEFAULT_SILENCE_S: i64 = 90;
        let number = |name| variable(name).trim().parse::<i64>().ok();
        let above_zero = |number: i64| u64::try_from(number).ok().filter(|&number| number > 0);
        let usual = Self::default();
        Self {
            silence: above_zero(number("DEBUGINFOD_TIMEOUT").unwrap_or(DEFAULT_SILENCE_S))
                .map(Duration::from_secs),
            total_time: number("DEBUGINFOD_MAXTIME").and_then(above_zero).map(Duration::from_secs),
            most_bytes: number("DEBUGINFOD_MAXSIZE")
                .and_then(above_zero)
                .unwrap_or(u64::MAX)
                .min(usual.most_bytes),
            retries: number("DEBUGINFOD_RETRY_LIMIT")
                .and_then(|limit| limit.try_into().ok())
                .unwrap_or(usual.retries),
        }
    }
}

#[derive(Default)]
pub struct Http {
    /// Each `host` or `host:port` with the bearer token that it alone is sent.
    pub tokens: Vec<(String, String)>,
    agent: OnceLock<ureq::Agent>,
    troubles: Mutex<BTreeMap<String, Trouble>>,
}

/// The latest failure of a server.
struct Trouble {
    cause: String,
    /// It is not waited for again.
    is_down: bool,
}

enum Failure {
    /// Another try may work, after the pause that the server asks for.
    Passing {
        cause: String,
        pause: Option<Duration>,
        has_answered: bool,
    },
    Silent(String),
    Lasting(String),
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Silent("timed out".into()),
            other => Self::Passing { cause: other.to_string(), pause: None, has_answered: false },
        }
    }
}

pub fn without_password(url: &str) -> String {
    let hidden = url.split_once("://").and_then(|(scheme, rest)| {
        let at = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://{}", &rest[at + 1..]))
    });
    hidden.unwrap_or_else(|| url.into())
}

impl Http {
    fn agent(&self) -> &ureq::Agent {
        self.agent.get_or_init(|| {
            #[expect(deprecated, reason = "the other provider adds minutes to every build")]
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::PlatformVerifier)
                .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
            let config = ureq::Agent::config_builder()
                .tls_config(tls.build())
                .http_status_as_error(false)
                .redirect_auth_headers(RedirectAuthHeaders::Never)
                // Some symbol servers answer only clients that name themselves so.
                .user_agent("Microsoft-Symbol-Server/10.0.0.0 Tracewell");
            config.build().new_agent()
        })
    }

    fn troubles(&self) -> MutexGuard<'_, BTreeMap<String, Trouble>> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each server that failed, and why. That one lacks a file is no failure.
    pub fn failures(&self) -> Vec<(String, String)> {
        self.troubles().iter().map(|(server, trouble)| (server.clone(), trouble.cause.clone())).collect()
    }

    /// Fills `file`, and tells whether the server has it.
    pub(crate) fn download(&self, url: &str, patience: Patience, file: &mut File) -> Result<bool, String> {
        let uri: Uri = url.parse().map_err(|cause| format!("not an address: {cause}"))?;
        let host = uri.host().unwrap_or_default();
        let server = uri.port_u16().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        if let Some(trouble) = self.troubles().get(&server).filter(|trouble| trouble.is_down) {
            return Err(format!("skipped, since earlier: {}", trouble.cause));
        }
        let mut retries_left = patience.retries;
        let mut usual_pause = FIRST_PAUSE;
        let trouble = loop {
            let failure = match self.try_once(&uri, &server, patience, file) {
                Ok(is_found) => return Ok(is_found),
                Err(failure) => failure,
            };
            match failure {
                Failure::Passing { pause, .. } if retries_left > 0 && pause <= Some(LONGEST_PAUSE) => {
                    std::thread::sleep(pause.unwrap_or(usual_pause));
                    retries_left -= 1;
                    usual_pause = (2 * usual_pause).min(LONGEST_PAUSE);
                }
                Failure::Passing { cause, pause, has_answered } => {
                    break Trouble { cause, is_down: !has_answered || pause.is_some() };
                }
                Failure::Silent(cause) => {
                    let waited =
                        patience.silence.into_iter().chain(patience.total_time).min().unwrap_or_default();
                    break Trouble {
                        cause: format!("{cause} after {} s", waited.as_secs_f64()),
                        is_down: true,
                    };
                }
                Failure::Lasting(cause) => break Trouble { cause, is_down: false },
            }
        };
        let cause = trouble.cause.clone();
        self.troubles().insert(server, trouble);
        Err(cause)
    }

    fn try_once(
        &self,
        uri: &Uri,
        server: &str,
        patience: Patience,
        file: &mut File,
    ) -> Result<bool, Failure> {
        let config = self.agent().get(uri).config().timeout_global(patience.total_time);
        let config = config.timeout_resolve(patience.silence).timeout_connect(patience.silence);
        let mut request = config.timeout_per_read(patience.silence).build();
        if let Some((_, token)) = self.tokens.iter().find(|(owner, _)| owner.eq_ignore_ascii_case(server)) {
            let is_loopback = matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
            if uri.scheme_str() != Some("https") && !is_loopback {
                return Err(Failure::Lasting("its token would travel in the clear; use https".into()));
            }
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call()?;
        match response.status().as_u16() {
            200 => receive(response, patience.most_bytes, file).map(|()| true),
            404 | 410 => Ok(false),
            status @ (401 | 403) => Err(Failure::Lasting(format!(
                "refused (HTTP {status}); set TRACEWELL_TOKENS to {server}=TOKEN"
            ))),
            status @ (408 | 429 | 500..) => {
                let asked = response.headers().get("Retry-After");
                let seconds = asked.and_then(|value| value.to_str().ok()?.trim().parse().ok());
                let pause = seconds.map(Duration::from_secs);
                Err(Failure::Passing { cause: format!("HTTP {status}"), pause, has_answered: true })
            }
            status => Err(Failure::Lasting(format!("HTTP {status}"))),
        }
    }
}

fn receive(response: Response<ureq::Body>, most_bytes: u64, file: &mut File) -> Result<(), Failure> {
    let too_large = || Failure::Lasting(format!("it is larger than the limit of {most_bytes} bytes"));
    let unwritable = |cause: io::Error| Failure::Lasting(format!("it cannot be saved: {cause}"));
    if response.body().content_length() > Some(most_bytes) {
        return Err(too_large());
    }
    file.set_len(0).and_then(|()| file.rewind()).map_err(unwritable)?;
    let mut body = response.into_body().into_reader();
    let mut buffer = vec![0; 1 << 16];
    let mut received = 0;
    loop {
        let count = body.read(&mut buffer).map_err(|cause| match ureq::Error::from(cause).into() {
            Failure::Passing { cause, .. } => Failure::Passing {
                cause: format!("the download failed: {cause}"),
                pause: None,
                has_answered: true,
            },
            other => other,
        })?;
        received += count as u64;
        match count {
            0 => return file.rewind().map_err(unwritable),
            _ if received > most_bytes => return Err(too_large()),
            _ => file.write_all(&buffer[..count]).map_err(unwritable)?,
        }
    }
}
