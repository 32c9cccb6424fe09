//! A driver: it asks for three containers, and ends its application once each has done its part.
//!
//! Run it with `EARMARK_URL` and `EARMARK_TOKEN` set: `cargo run --example driver`.

use earmark::{
    client::Client,
    model::{
        Duration,
        cluster::{ApplicationRequest, Ask, Verdict},
    },
    wire::Allocate,
};

const PARTS: u32 = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    drive(&std::env::var("EARMARK_URL")?, &std::env::var("EARMARK_TOKEN")?).await
}

pub async fn drive(url: &str, token: &str) -> anyhow::Result<()> {
    let request = ApplicationRequest { outside_driver: true, ..ApplicationRequest::default() };
    let application = Client::new(url, token)?.submit(&request).await?;
    let driver = Client::new(url, &application.token.unwrap_or_default())?;

    let command = ["sh", "-c", "echo part $EARMARK_INDEX"].map(Into::into).into();
    let mut ask = Ask { command, ..Ask::new("cpu=0.1".parse()?, PARTS) };
    let mut sequence = 0;
    let mut done = 0;
    while done < PARTS {
        // The count is a total, so sending the ask every time asks for nothing twice.
        let call = Allocate {
            sequence,
            asks: vec![ask.clone()],
            wait: Duration::SECOND.times(10),
            ..Allocate::default()
        };
        let news = driver.allocate(application.id, &call).await?;
        for container in &news.ended {
            println!(
                "container {} on {} ended with {:?}",
                container.id, container.node, container.exit_code
            );
            if container.exit_code == Some(0) { done += 1 } else { ask.containers += 1 }
        }
        anyhow::ensure!(ask.containers < 3 * PARTS, "too many containers failed");
        sequence = news.next;
    }
    driver
        .allocate(
            application.id,
            &Allocate { sequence, finish: Some(Verdict::Succeeded), ..Allocate::default() },
        )
        .await?;
    Ok(())
}
