//! What each service is for, which decides the faults that it gets and what is expected of it.

use serde::{Deserialize, Serialize};

use crate::{Project, Service};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It stays up.
    Server,
    /// It does one piece of work for the others, and exits.
    Job,
    /// It puts the others to work, and may judge them.
    Test,
}

impl Role {
    pub const ALL: [(&str, Self); 3] =
        [("server", Self::Server), ("job", Self::Job), ("test", Self::Test)];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// What a timeline with no faults showed of a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub role: Role,
    pub lifetime: Lifetime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    /// It had succeeded by the time that the cluster was ready.
    Boot,
    /// It succeeded within a second of its start.
    Brief,
    /// It succeeded later.
    Finite,
    /// It was still running.
    Endless,
    /// It failed or never started, which says nothing of how long it should run.
    Unknown,
}

/// A service that runs ordinary tests, each of which is then a property.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suite {
    /// It is frozen from when a fault strikes until the servers have recovered.
    pub hides_outages: bool,
    /// With no faults it passes a second time, so it must do that after a fault too.
    pub repeats: bool,
}

/// What a suite sees of faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outages {
    Hidden,
    Shown,
}

impl Outages {
    pub const ALL: [(&str, Self); 2] = [("hidden", Self::Hidden), ("shown", Self::Shown)];
}

impl Lifetime {
    pub fn ends(self) -> bool {
        matches!(self, Self::Boot | Self::Brief | Self::Finite)
    }
}

impl Service {
    /// `None` until a first timeline has shown it, unless the project file gives it.
    pub fn role(&self) -> Option<Role> {
        self.declared_role.or(self.observed.map(|it| it.role))
    }

    pub fn lifetime(&self) -> Lifetime {
        self.observed.map_or(Lifetime::Unknown, |it| it.lifetime)
    }
}

impl Project {
    /// Jobs and tests get no node, disk or clock fault by default, if a server can take them.
    pub fn spares(&self, service: &Service) -> bool {
        matches!(service.role(), Some(Role::Job | Role::Test))
            && !service.wants_faults
            && self.services.iter().any(|it| it.faults && it.role() == Some(Role::Server))
    }

    pub fn hides_outages(&self) -> bool {
        self.services.iter().any(|it| it.suite.is_some_and(|suite| suite.hides_outages))
    }

    pub fn has_test_commands(&self, service: &Service) -> bool {
        let mut commands = self.harness.iter().flat_map(|it| it.templates.values().flatten());
        commands.any(|command| command.service == service.name)
    }
}
