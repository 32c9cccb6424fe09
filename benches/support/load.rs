//! A load generator that speaks bare HTTP/1.1, and so leaves the cores to the server.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::User;

pub struct Clients(Vec<BufReader<TcpStream>>);

pub struct Answer {
    pub is_success: bool,
    pub location: Option<String>,
    pub time: Duration,
}

pub fn call(user: &User, method: &str, path: &str, body: impl ToString) -> String {
    let (token, body) = (&user.token, body.to_string());
    let head =
        format!("{method} {path} HTTP/1.1\r\nhost: earmark\r\nauthorization: Bearer {token}");
    format!(
        "{head}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

impl Clients {
    pub async fn open(user: &User, count: usize) -> Self {
        let open = async |_| {
            let stream = TcpStream::connect(user.url.trim_start_matches("http://")).await.unwrap();
            stream.set_nodelay(true).unwrap();
            BufReader::new(stream)
        };
        Self(join_all((0..count).map(open)).await)
    }

    /// Each client sends the next call as soon as it has its last reply.
    pub async fn send(&mut self, calls: impl IntoIterator<Item: AsRef<str>>) -> Vec<Answer> {
        let (unsent, answers) = (RefCell::new(calls.into_iter()), RefCell::new(Vec::new()));
        join_all(self.0.iter_mut().map(async |client| {
            while let Some(call) = { unsent.borrow_mut().next() } {
                let answer = exchange(client, call.as_ref()).await;
                answers.borrow_mut().push(answer);
            }
        }))
        .await;
        answers.into_inner()
    }
}

async fn exchange(client: &mut BufReader<TcpStream>, call: &str) -> Answer {
    let began = Instant::now();
    client.write_all(call.as_bytes()).await.unwrap();
    let mut head = String::with_capacity(512);
    while client.read_line(&mut head).await.unwrap() > 2 {}
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").unwrap().parse().unwrap()];
    client.read_exact(&mut body).await.unwrap();
    let is_success = head.starts_with("HTTP/1.1 2");
    assert!(
        is_success || head.starts_with("HTTP/1.1 409"),
        "{head}{}",
        String::from_utf8_lossy(&body)
    );
    Answer { is_success, location: header("location: ").map(Into::into), time: began.elapsed() }
}

/// In milliseconds.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort_unstable();
    times[(times.len() * percent / 100).min(times.len() - 1)].as_secs_f64() * 1000.0
}
