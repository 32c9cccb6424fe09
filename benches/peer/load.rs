//! Load on earmark's own API, as shipped. Like YARN's, it books in rounds and undoes each off the
//! clock, so that the plan keeps its size.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use earmark::model::{Request, Timestamp};
use futures_util::future::join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::{
    best, planner,
    support::{Server, User, now},
};

const CLIENTS: usize = 32;
const ROUND: usize = 200;
const SECONDS: Duration = Duration::from_secs(10);

/// A bare HTTP/1.1 connection, which leaves the cores to the server.
struct Connection(BufReader<TcpStream>);

impl Connection {
    async fn open(user: &User) -> Self {
        let stream = TcpStream::connect(user.url.trim_start_matches("http://")).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    /// Returns the reply's `Location`, which only a booking that was accepted has.
    async fn exchange(&mut self, call: &str) -> Option<String> {
        self.0.write_all(call.as_bytes()).await.unwrap();
        let mut head = String::with_capacity(512);
        while self.0.read_line(&mut head).await.unwrap() > 2 {}
        let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").unwrap().parse().unwrap()];
        self.0.read_exact(&mut body).await.unwrap();
        assert!(
            head.starts_with("HTTP/1.1 2") || head.starts_with("HTTP/1.1 409"),
            "{head}{}",
            String::from_utf8_lossy(&body)
        );
        header("location: ").map(Into::into)
    }
}

fn call(user: &User, method: &str, path: &str, body: &str) -> String {
    let (token, length) = (&user.token, body.len());
    format!(
        "{method} {path} HTTP/1.1\r\nhost: earmark\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}

/// Each client sends the next call as soon as it has its last reply.
async fn send(clients: &mut [Connection], calls: &[String]) -> Vec<String> {
    let (unsent, locations) = (RefCell::new(calls.iter()), RefCell::new(Vec::new()));
    join_all(clients.iter_mut().map(async |client| {
        while let Some(call) = { unsent.borrow_mut().next() } {
            let location = client.exchange(call).await;
            locations.borrow_mut().extend(location);
        }
    }))
    .await;
    locations.into_inner()
}

pub fn bookings(workload: &[Request], standing: usize) -> f64 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = runtime.block_on(Server::start());
    let admin = &server.admin;
    runtime.block_on(admin.put("/v1/plans/plan", serde_json::json!(planner::settings()))).is(201);
    let shift = now().round_down(earmark::model::Duration::DAY) - Timestamp::from_millis(0);
    let shifted = |time: Option<Timestamp>| time.map(|time| time + shift);
    let calls = workload.iter().map(|request| {
        let request = Request {
            earliest_start: shifted(request.earliest_start),
            deadline: shifted(request.deadline),
            ..request.clone()
        };
        call(admin, "POST", "/v1/reservations", &serde_json::to_string(&request).unwrap())
    });
    let calls: Vec<_> = calls.collect();
    let mut clients = runtime.block_on(join_all((0..CLIENTS).map(|_| Connection::open(admin))));
    assert_eq!(runtime.block_on(send(&mut clients[..1], &calls[..standing])).len(), standing);
    let mut rounds = calls[standing..].chunks_exact(ROUND).cycle();
    best(|| {
        let (began, mut timed, mut count) = (Instant::now(), Duration::ZERO, 0);
        while began.elapsed() < SECONDS {
            let round = Instant::now();
            let booked = runtime.block_on(send(&mut clients, rounds.next().unwrap()));
            (timed, count) = (timed + round.elapsed(), count + booked.len());
            let undo: Vec<_> =
                booked.iter().map(|location| call(admin, "DELETE", location, "")).collect();
            runtime.block_on(send(&mut clients, &undo));
        }
        count as f64 / timed.as_secs_f64()
    })
}
