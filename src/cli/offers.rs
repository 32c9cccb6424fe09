//! `offers`, and how refusals are told.

use anyhow::Result;

use super::{Output, request::RequestFlags, when};
use crate::{
    client::Client,
    model::{OfferKind, PlanName, Request, UserName},
    wire::{Offer, Problem},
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
        let none = "Nothing like it fits; `earmark book` would say why.";
        output.list(client.offers(&request).await?, none, ["OFFER", "START", "END"], |offer| {
            [difference(offer), when::show(offer.start), when::show(offer.end)]
        })
    }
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
    }
}

/// The evidence and the alternatives that come with a refusal, each on a line of its own.
pub fn describe_refusal(problem: &Problem) -> String {
    let mut text = String::new();
    for short in problem.shortfall.iter().flatten().take(5) {
        let amount = |number: &serde_json::Number| {
            let amount = short.resource.parse_amount(&number.to_string());
            amount.map_or(number.to_string(), |amount| short.resource.describe(amount))
        };
        let (needed, free) = (amount(&short.needed), amount(&short.free));
        let span = when::show_span(short.start, short.end);
        text += &format!("\n  {}: {needed} needed, {free} free, {span}", short.resource);
    }
    for offer in problem.offers.iter().flatten() {
        let is_smaller = matches!(offer.kind, OfferKind::Fewer | OfferKind::Shorter);
        let how = if is_smaller { format!(" {},", difference(offer)) } else { String::new() };
        text += &format!("\nIt would fit{how} from {}.", when::show_span(offer.start, offer.end));
    }
    text
}
