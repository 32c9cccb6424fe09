//! Who may book for which namespace.

use crate::{
    model::{Invalid, NamespaceName, Target, Terms},
    targets::{Booker, Unsuited},
};

fn wrong(detail: String) -> Result<(), Unsuited> {
    Err(Unsuited::Invalid(Invalid::new("namespace", detail)))
}

/// For a plan with another target.
pub fn refuse_namespace(terms: &Terms) -> Result<(), Unsuited> {
    match terms.namespace {
        Some(_) => wrong(format!("plan {} is not delivered on Kubernetes", terms.plan)),
        None => Ok(()),
    }
}

/// Fills in the namespace, and checks it. An update may keep the one that it `had`, and an
/// administrator of the server may name any of the plan's.
pub fn choose(
    Booker { caller, groups }: Booker,
    target: &Target,
    terms: &mut Terms,
    had: Option<&NamespaceName>,
) -> Result<(), Unsuited> {
    let Terms { plan, owner, namespace, .. } = terms;
    if had.is_some() && (namespace.is_none() || namespace.as_ref() == had) {
        *namespace = had.cloned();
        return Ok(());
    }
    let all = target.namespaces();
    let own = all.iter().filter(|(_, who)| who.iter().any(|entry| entry.includes(owner, groups)));
    let mut choices: Vec<_> = own.map(|(name, _)| name).collect();
    if caller.is_admin() && (choices.is_empty() || namespace.is_some()) {
        choices = all.keys().collect();
    }
    let forbidden = |what: String| {
        let advice =
            format!("an administrator can allow it with `earmark plan set {plan} --namespace`");
        Err(Unsuited::Forbidden(format!(
            "{owner} may not book for {what} in plan {plan}; {advice}"
        )))
    };
    match (&*namespace, &choices[..]) {
        (Some(named), _) if choices.contains(&named) => Ok(()),
        (Some(named), _) => forbidden(format!("namespace {named}")),
        (None, []) => forbidden("any namespace".into()),
        (None, [only]) => {
            *namespace = Some((*only).clone());
            Ok(())
        }
        (None, [first, second, ..]) => {
            wrong(format!("name one of the {}, such as {first} or {second}", choices.len()))
        }
    }
}
