//! Requests to symbol and source servers. Proxies come from the usual environment variables.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use ureq::config::RedirectAuthHeaders;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

const MAX_DOWNLOAD_BYTES: u64 = 16 << 30;

pub struct Http {
    /// How long a server may stay silent.
    pub timeout: Duration,
    /// Each `host` or `host:port` with the bearer token that it alone is sent.
    pub tokens: Vec<(String, String)>,
    agent: OnceLock<ureq::Agent>,
    /// Servers that did not answer, and why. They are not waited for again.
    unreachable: Mutex<HashMap<String, String>>,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(15),
            tokens: Vec::new(),
            agent: OnceLock::new(),
            unreachable: Mutex::default(),
        }
    }
}

pub(crate) fn without_password(url: &str) -> String {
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
                .user_agent("Microsoft-Symbol-Server/10.0.0.0 Tracewell")
                .timeout_resolve(Some(self.timeout))
                .timeout_connect(Some(self.timeout))
                .timeout_per_read(Some(self.timeout));
            config.build().new_agent()
        })
    }

    /// The body, or `None` if the server has no such file.
    pub(crate) fn get(&self, url: &str) -> Result<Option<impl Read + use<>>, String> {
        let uri: Uri = url.parse().map_err(|cause| format!("not an address: {cause}"))?;
        let host = uri.host().unwrap_or_default();
        let server = uri.port_u16().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        let unreachable = || self.unreachable.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cause) = unreachable().get(&server) {
            return Err(format!("skipped, since earlier: {cause}"));
        }

        let mut request = self.agent().get(&uri);
        if let Some((_, token)) = self.tokens.iter().find(|(owner, _)| owner.eq_ignore_ascii_case(&server)) {
            if uri.scheme_str() != Some("https") && !matches!(host, "localhost" | "127.0.0.1" | "[::1]") {
                return Err("its token would travel in the clear; use https".into());
            }
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call().map_err(|cause| {
            let cause = match cause {
                ureq::Error::Timeout(_) => format!("timed out after {} s", self.timeout.as_secs_f64()),
                other => other.to_string(),
            };
            unreachable().insert(server.clone(), cause.clone());
            cause
        })?;
        match response.status().as_u16() {
            200 => Ok(Some(response.into_body().into_with_config().limit(MAX_DOWNLOAD_BYTES).reader())),
            404 | 410 => Ok(None),
            status @ (401 | 403) => {
                Err(format!("refused (HTTP {status}); set TRACEWELL_TOKENS to {server}=TOKEN"))
            }
            status => Err(format!("HTTP {status}")),
        }
    }
}
