//! `offers`, and how refusals are told.

use anyhow::Result;

use super::{
    output::{Output, table},
    request::RequestFlags,
    when,
};
use crate::{
    client::Client,
    model::{OfferKind, PlanName, Request, UserName},
    wire::{self, Offer, Problem, Shortfall},
};

#[derive(clap::Args)]
#[command(after_help = "Example: earmark offers --gpu 8 -n 4 --for 12h --by friday")]
pub struct Offers {
    #[command(flatten)]
    request: RequestFlags,
    /// The plan to ask [default: default]
    #[arg(long, env = "EARMARK_PLAN")]
    plan: Option<PlanName>,
    /// Ask for someone else; for administrators
    #[arg(long, value_name = "USER")]
    owner: Option<UserName>,
}

impl Offers {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let request = self.request.for_booking(self.plan, self.owner)?;
        output.show(&client.offers(&request).await?, describe)
    }
}

fn describe(wire::Offers { items, refusal }: &wire::Offers) -> String {
    let why = refusal.as_ref().map(|refusal| {
        let detail = when::localise(&refusal.detail);
        format!("It does not fit: {detail}{}\n\n", describe_shortfall(&refusal.shortfall))
    });
    let why = why.unwrap_or_default();
    if items.is_empty() {
        return why + "Nothing like it fits.";
    }
    let row = |offer: &Offer| [difference(offer), when::show(offer.start), when::show(offer.end)];
    why + &table(["OFFER", "START", "END"], items.iter().map(row))
}

fn difference(Offer { kind, request: Request { stages, .. }, .. }: &Offer) -> String {
    match (kind, &stages[..]) {
        (OfferKind::AsAsked, _) => "as asked".into(),
        (OfferKind::Later | OfferKind::Earlier, _) => kind.to_string(),
        (OfferKind::Fewer, _) => match stages.iter().filter_map(|stage| stage.containers).sum() {
            1_u32 => "with 1 container".into(),
            count => format!("with {count} containers"),
        },
        (OfferKind::Shorter, [stage]) => format!("for {}", stage.duration.rough()),
        (OfferKind::Shorter, _) => "with shorter stages".into(),
        (OfferKind::Split, [stage]) => {
            format!("as {} containers of {}", stage.containers.unwrap_or(1), stage.resources)
        }
        (OfferKind::Split, _) => "in smaller containers".into(),
    }
}

fn describe_shortfall(shortfall: &[Shortfall]) -> String {
    let mut text = String::new();
    for short in shortfall.iter().take(5) {
        let amount = |number: &serde_json::Number| {
            let amount = short.resource.parse_amount(&number.to_string());
            amount.map_or(number.to_string(), |amount| short.resource.describe(amount))
        };
        let needed = amount(&short.needed);
        let free = amount(&short.free);
        let span = when::show_span(short.start, short.end);
        text += &format!("\n  {}: {needed} needed, {free} free, {span}", short.resource);
    }
    text
}

/// The evidence and the alternatives that come with a refusal, each on a line of its own.
pub fn describe_refusal(problem: &Problem) -> String {
    let mut text = describe_shortfall(problem.shortfall.as_deref().unwrap_or_default());
    for offer in problem.offers.iter().flatten() {
        let is_smaller =
            matches!(offer.kind, OfferKind::Fewer | OfferKind::Shorter | OfferKind::Split);
        let how = if is_smaller { format!(" {},", difference(offer)) } else { String::new() };
        text += &format!("\nIt would fit{how} from {}.", when::show_span(offer.start, offer.end));
    }
    text
}
