//! Who may book for which namespace.

use super::{Error, Result};
use crate::model::{Caller, Groups, Invalid, NamespaceName, Target, TargetKind, Terms};

/// Fills in the namespace, and checks it. An update may keep the one that it `had`, and an
/// administrator of the server may name any of the plan's.
pub fn choose_namespace(
    caller: &Caller,
    target: &Target,
    groups: &Groups,
    terms: &mut Terms,
    had: Option<&NamespaceName>,
) -> Result<()> {
    let Terms { plan, owner, namespace, .. } = terms;
    let wrong = |detail: String| Err(Invalid::new("namespace", detail).into());
    if target.kind() != TargetKind::Kubernetes {
        return match namespace {
            Some(_) => wrong(format!("plan {plan} is not delivered on Kubernetes")),
            None => Ok(()),
        };
    }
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
        Err(Error::Forbidden(format!("{owner} may not book for {what} in plan {plan}; {advice}")))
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
