//! The allocate protocol. A driver numbers its calls; a repeat of the last one changes nothing,
//! and gets the same answer.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use super::{
    Error, Result, Scheduler, Timer,
    state::{Answer, App, DRIVER_TIMEOUT, Mailbox},
};
use crate::model::{
    Invalid, TokenHash,
    cluster::{
        ApplicationId, ApplicationState, Ask, Container, ContainerId, Ending, Trimmed, Verdict,
    },
    json_length,
};

const MOST_ASKS: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Wishes {
    pub sequence: u64,
    /// Each replaces the ask of its name.
    pub asks: Vec<Ask>,
    pub release: Vec<ContainerId>,
    pub finish: Option<Verdict>,
}

impl Scheduler {
    /// The token of a live application's present attempt.
    pub fn driver_token(&self, id: ApplicationId) -> Option<String> {
        self.application(id)?.driver_token()
    }

    /// Compares hashes, so that the time taken tells nothing of the token.
    pub fn is_driver(&self, id: ApplicationId, token: TokenHash) -> bool {
        self.driver_token(id).is_some_and(|right| TokenHash::of(&right) == token)
    }

    /// Applies all of a call's wishes, or none. The application must be live.
    pub fn allocate(&mut self, id: ApplicationId, wishes: Wishes) -> Result<()> {
        self.refresh_shares();
        let Wishes { sequence, mut asks, release, finish } = wishes;
        let app = &self.apps[&id];
        let next = app.record.progress.sequence.map_or(0, |last| last + 1);
        if app.record.progress.sequence == Some(sequence) {
            // It may have given up waiting for this call's answer.
            self.conclude(id, finish);
            return Ok(());
        } else if sequence != next {
            return Err(Error::OutOfStep(format!(
                "the next call of this attempt has the sequence {next}, not {sequence}"
            )));
        }
        self.check_release(app, &release)?;
        let trimmed = self.judge_all(app, &mut asks)?;

        let now = self.now;
        let app = self.app_mut(id);
        let acknowledged = app.mailbox.answer.take().map(|(_, at)| at);
        app.record.progress.told_until =
            acknowledged.or(app.record.progress.told_until).or(Some(app.record.submitted_at));
        app.record.progress.sequence = Some(sequence);
        app.mailbox.heard_at = now;
        app.mailbox.trimmed.extend(trimmed);
        app.mailbox.ended.reserve(release.len());
        self.changes.rows.containers.reserve(release.len());
        for ask in asks {
            self.set_ask(id, ask);
        }
        let kill_at = now + self.tree.grace(self.apps[&id].queue);
        for container in release {
            self.stop(container, Ending::Released, kill_at);
        }
        self.review(id);
        self.conclude(id, finish);
        Ok(())
    }

    fn check_release(&self, app: &App, release: &[ContainerId]) -> Result<()> {
        for grant in release.iter().filter_map(|id| self.containers.get(id)) {
            let container = &grant.record;
            if container.application != app.record.id || app.is_own(container) {
                let detail =
                    format!("container {} is not one that this driver asked for", container.id);
                return Err(Invalid::new("release", detail).into());
            }
        }
        Ok(())
    }

    fn conclude(&mut self, id: ApplicationId, verdict: Option<Verdict>) {
        match verdict {
            Some(Verdict::Succeeded) => self.finish(id, ApplicationState::Succeeded, None, None),
            Some(Verdict::Failed) => {
                self.finish(id, ApplicationState::Failed, None, Some("its driver gave up".into()))
            }
            None => {}
        }
    }

    /// Refuses asks that would be too many or too long, together with those that stay.
    fn check_bulk(app: &App, asks: &[Ask]) -> Result<()> {
        let is_new = |ask: &&Ask| app.wants.iter().all(|want| want.ask.name != ask.name);
        if asks.len() > MOST_ASKS
            || app.wants.len() + asks.iter().filter(is_new).count() > MOST_ASKS
        {
            let advice = "raise the count of one in place of adding another";
            let detail = format!("an attempt may have at most {MOST_ASKS} asks; {advice}");
            return Err(Invalid::new("asks", detail).into());
        }
        if !asks.is_empty() {
            let standing = app.wants.iter().map(|want| &*want.ask);
            let kept = standing.filter(|old| asks.iter().all(|new| new.name != old.name));
            Ask::check_total("asks", kept.chain(asks).map(json_length).sum())?;
        }
        Ok(())
    }

    fn judge_all(&self, app: &App, asks: &mut [Ask]) -> Result<Vec<Trimmed>> {
        Self::check_bulk(app, asks)?;
        let leaf = app.record.reservation.is_none().then_some(app.queue);
        let mut names = BTreeSet::new();
        let mut trimmed = Vec::new();
        for (index, ask) in asks.iter_mut().enumerate() {
            let field = format!("asks[{index}]");
            let wrong = |part: &str, detail: &str| {
                Err(Invalid::new(format!("{field}.{part}"), detail).into())
            };
            ask.check().map_err(|invalid| invalid.within(&field))?;
            let old = app.wants.iter().position(|want| want.ask.name == ask.name);
            if !names.insert(ask.name.clone()) || old.is_some_and(|old| app.is_driver(old)) {
                return wrong("name", "another ask, or the driver itself, has this name");
            }
            let old = old.map(|old| &app.wants[old]);
            if old.is_some_and(|old| {
                (&old.ask.resources, &old.ask.tags, old.ask.gang)
                    != (&ask.resources, &ask.tags, ask.gang)
            }) {
                return wrong(
                    "name",
                    "an ask keeps its size, tags and gang; give this one a new name",
                );
            }
            trimmed.extend(self.judge(
                ask,
                old.map_or(0, |old| old.granted),
                leaf,
                &app.record.account,
                &field,
            )?);
        }
        Ok(trimmed)
    }

    fn set_ask(&mut self, id: ApplicationId, ask: Ask) {
        let app = &self.apps[&id];
        let old = app.wants.iter().position(|want| want.ask.name == ask.name);
        if old.map_or(ask.containers == 0, |old| *app.wants[old].ask == ask) {
            return;
        }
        let want = self.want(ask.into(), old.map_or(0, |old| app.wants[old].granted));
        let app = self.app_mut(id);
        match old {
            Some(old) => app.wants[old] = want,
            None => app.wants.push(want),
        }
        let first = usize::from(app.has_own());
        app.wants[first..].sort_by_key(|want| Reverse(want.ask.priority));
        self.drop_set_aside(id);
        self.touched.pass = true;
    }

    /// The answer to call `sequence`. While there is no news, it gives none unless `at_once`.
    pub fn answer(
        &mut self,
        id: ApplicationId,
        sequence: u64,
        at_once: bool,
    ) -> Result<Option<Arc<Answer>>> {
        let mailbox = match self.apps.get_mut(&id) {
            Some(app) if app.record.progress.sequence == Some(sequence) => &mut app.mailbox,
            _ => return Err(Error::OutOfStep("a later call has overtaken this one".into())),
        };
        mailbox.granted.retain(|container| self.containers.contains_key(container));
        if mailbox.answer.is_some() || (mailbox.is_empty() && !at_once) {
            return Ok(mailbox.answer.as_ref().map(|(answer, _)| answer.clone()));
        }
        let Mailbox { granted, ended, stopping, rejected, trimmed, .. } =
            std::mem::replace(mailbox, Mailbox::new(self.now));
        let stopping = stopping
            .iter()
            .filter_map(|container| Some(self.containers.get(container)?.record.clone()))
            .collect();
        let granted = granted.into_iter().map(|container| self.hand_over(container)).collect();
        let now = self.now;
        let app = self.app_mut(id);
        let pending = app.wanted().map(|ask| u64::from(app.pending(ask))).sum();
        let answer = Arc::new(Answer { granted, ended, stopping, rejected, trimmed, pending });
        app.mailbox.answer = Some((answer.clone(), now));
        Ok(Some(answer))
    }

    #[inline]
    fn hand_over(&mut self, container: ContainerId) -> Container {
        let grant = self.deliver(container);
        let node = grant.node;
        let record = grant.record.clone();
        self.alert(node);
        record
    }

    /// A driver that has called once, or runs outside, must keep calling.
    pub(super) fn check_driver(&mut self, id: ApplicationId) {
        let Some(record) = self.application(id) else { return };
        let must_call = record.request.outside_driver || record.progress.sequence.is_some();
        let heard_at = if must_call { self.apps[&id].mailbox.heard_at } else { self.now };
        if self.now < heard_at + DRIVER_TIMEOUT {
            return self.wake(heard_at + DRIVER_TIMEOUT, Timer::Driver(id));
        }
        let reason = format!("its driver was silent for {DRIVER_TIMEOUT}");
        if self.fail_attempt(id, reason, true, None) {
            self.next_attempt(id, self.now + self.tree.grace(self.apps[&id].queue));
        }
        self.wake(self.now + DRIVER_TIMEOUT, Timer::Driver(id));
    }
}
