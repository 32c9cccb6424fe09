//! Books a core for an hour before tomorrow, or takes the nearest offer.
//!
//! Run it with `EARMARK_URL` and `EARMARK_TOKEN` set: `cargo run --example book`.

use earmark::{
    client::{Client, Error},
    model::{Duration, Request, Timestamp},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let client = Client::new(&std::env::var("EARMARK_URL")?, &std::env::var("EARMARK_TOKEN")?)?;
    let deadline = Some(Timestamp::from(chrono::Utc::now()) + Duration::DAY);
    let request = Request { deadline, ..Request::new("cpu=1".parse()?, 1, Duration::HOUR) };
    let reservation = match client.book(&request).await {
        Err(Error::Problem(refusal)) => match refusal.offers.iter().flatten().next() {
            Some(offer) => client.book(&offer.request).await?,
            None => return Err(refusal.into()),
        },
        booked => booked?,
    };
    println!(
        "reservation {} runs from {} to {}",
        reservation.id, reservation.start, reservation.end
    );
    Ok(())
}
