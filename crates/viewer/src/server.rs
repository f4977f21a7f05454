//! HTTP on loopback. Other users of the machine lack the token, and other sites' pages fail the checks of `Host`
//! (against DNS rebinding) and `Origin`.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use tracewell_query::{Error, with_cancellation};

use crate::routes::{self, Answer, ApiError, PatternFault};
use crate::{Viewer, assets};

const MAX_REQUEST_BYTES: usize = 4 << 20;
const STALE_ADDRESS: &str = "Use the whole address that Tracewell printed; it is another each time it starts.\n\
                             To go on where you were, add the part of this address from # on.\n";
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                              connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
}

struct Served {
    token: String,
    viewer: Viewer,
}

impl Server {
    /// Port 0 is any free one.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|cause| io::Error::other(cause.to_string()))?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: format!("{:032x}", u128::from_le_bytes(secret)),
        })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves until the process ends.
    pub fn run(self, viewer: Viewer) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let app =
            axum::Router::new().fallback(respond).with_state(Arc::new(Served { token: self.token, viewer }));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(self.listener)?, app).await })
    }
}

/// Any port will do, so that the viewer can be reached through an SSH tunnel.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let Some(host) = text(header::HOST) else { return false };
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
        && text(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
}

/// In a time that does not tell how much of it was right.
fn is_token(given: &str, token: &str) -> bool {
    given.len() == token.len()
        && given.bytes().zip(token.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

fn failure(status: StatusCode, error: &ApiError) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], serde_json::to_vec(error).unwrap_or_default())
        .into_response()
}

fn refusal(status: StatusCode, message: &str) -> Response {
    failure(status, &ApiError { error: message.into(), pattern: None })
}

async fn respond(State(state): State<Arc<Served>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut parts = head.uri.path().splitn(3, '/').skip(1);
    let mut response = match (parts.next(), parts.next(), &head.method) {
        _ if !is_from_own_page(&head.headers) => {
            refusal(StatusCode::FORBIDDEN, "only the viewer's own page may ask")
        }
        (token, _, method) if !is_token(token.unwrap_or_default(), &state.token) => match *method {
            Method::GET => (StatusCode::FORBIDDEN, STALE_ADDRESS).into_response(),
            _ => refusal(StatusCode::FORBIDDEN, "use the whole address that was printed"),
        },
        (_, None, _) => Redirect::temporary(&format!("/{}/", state.token)).into_response(),
        (_, Some(path), &Method::POST) if let Some(route) = path.strip_prefix("api/") => {
            answer(state, route.into(), body).await
        }
        (_, Some(path), &Method::GET) if let Some((media_type, content)) = assets::find(path) => {
            ([(header::CONTENT_TYPE, media_type)], content).into_response()
        }
        _ => refusal(StatusCode::NOT_FOUND, "there is no such page"),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A request that the page aborts drops its future, and this with it.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

async fn answer(state: Arc<Served>, route: String, body: Body) -> Response {
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        return refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("the request is over the limit of {} MiB", MAX_REQUEST_BYTES >> 20),
        );
    };
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let _guard = CancelOnDrop(is_cancelled.clone());
    match tokio::task::spawn_blocking(move || {
        with_cancellation(is_cancelled, || routes::answer(&state.viewer, &route, &body))
    })
    .await
    {
        Ok(Ok(Answer::Json(text))) => ([(header::CONTENT_TYPE, "application/json")], text).into_response(),
        Ok(Ok(Answer::File(bytes))) => {
            ([(header::CONTENT_TYPE, "application/octet-stream")], bytes).into_response()
        }
        Ok(Err(error)) => match error.downcast_ref() {
            Some(Error::Pattern(fault)) => {
                let pattern = Some(PatternFault { list: fault.list.clone(), column: fault.column() });
                failure(StatusCode::BAD_REQUEST, &ApiError { error: fault.problem.clone(), pattern })
            }
            _ => refusal(StatusCode::BAD_REQUEST, &error.to_string()),
        },
        Err(_) => refusal(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Tracewell failed on this question; its terminal says where",
        ),
    }
}
