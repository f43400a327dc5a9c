//! Categories.

use std::sync::LazyLock;

use mpi_fabric::transport::Way;

use super::performance::QUEUES;
use super::{ControlVariable, EventType, Listed, PerformanceVariable};

/// A category, with the indices of its members.
#[derive(Default)]
pub struct Category {
    name: &'static str,
    description: String,
    /// Its control variables.
    pub controls: Vec<usize>,
    /// Its performance variables.
    pub variables: Vec<usize>,
    /// Its event types.
    pub events: Vec<usize>,
    /// The categories within it.
    pub categories: Vec<usize>,
}

fn category(name: &'static str, description: &str) -> Category {
    let all = PerformanceVariable::all();
    let variables = (0..all.len()).filter(|&index| all[index].category == name).collect();
    Category { name, description: description.into(), variables, ..Category::default() }
}

fn indices<T: Listed>() -> Vec<usize> {
    (0..T::all().len()).collect()
}

impl Listed for Category {
    fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Category>> = LazyLock::new(|| {
            let mut all = vec![
                Category { controls: indices::<ControlVariable>(), ..category("settings", "the KEEL_ variables") },
                Category { events: indices::<EventType>(), ..category(QUEUES, "the matching of messages") },
            ];
            let first = all.len();
            all.extend(
                Way::ALL.map(|way| category(way.name(), &format!("the traffic of the transport {}", way.name()))),
            );
            all.push(Category { categories: (first..all.len()).collect(), ..category("transports", "all traffic") });
            all
        });
        &ALL
    }

    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        &self.description
    }
}
