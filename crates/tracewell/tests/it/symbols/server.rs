//! A web server on loopback, for one test.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub enum Reply {
    Body(Vec<u8>),
    Status(u16),
    Redirect(String),
    Silence,
    /// 503, with the seconds to wait.
    Busy(u32),
    HangUp,
    /// The first half of a body.
    Cut(Vec<u8>),
}

pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `reply` is given the head of each request. As a proxy, the server answers for the host that it is asked for.
    pub fn start(reply: impl Fn(&str) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            let mut ignored = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let read_head = |stream: &std::net::TcpStream| {
                    let lines = BufReader::new(stream)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty());
                    lines.collect::<Vec<_>>().join("\n")
                };
                let mut head = read_head(&stream);
                if head.starts_with("CONNECT") {
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                    head = read_head(&stream);
                }
                requests.lock().unwrap().push(head.clone());
                let (status, header, body) = match reply(&head) {
                    Reply::Body(body) => (200, String::new(), body),
                    Reply::Status(status) => (status, String::new(), Vec::new()),
                    Reply::Redirect(url) => (302, format!("Location: {url}\r\n"), Vec::new()),
                    Reply::Busy(seconds) => (503, format!("Retry-After: {seconds}\r\n"), Vec::new()),
                    Reply::HangUp => continue,
                    Reply::Cut(body) => {
                        let head = format!("HTTP/1.1 200 X\r\nContent-Length: {}\r\n\r\n", body.len());
                        _ = stream.write_all(&[head.as_bytes(), &body[..body.len() / 2]].concat());
                        continue;
                    }
                    Reply::Silence => {
                        ignored.push(stream);
                        continue;
                    }
                };
                let head = format!(
                    "HTTP/1.1 {status} X\r\n{header}Connection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
