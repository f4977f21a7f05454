//! One row for each name. A sample counts once for a name, however often that name is on its stack.

use crate::{CallTree, Cost, NameKey};

#[derive(Clone, Debug)]
pub struct NameRow {
    pub name: NameKey,
    pub exc: Cost,
    pub inc: Cost,
}

impl CallTree {
    /// Sorted by exclusive cost, then by inclusive cost, then by name.
    pub fn by_name(&self) -> Vec<NameRow> {
        let empty = |name| NameRow { name: NameKey(name as u32), exc: Cost::NONE, inc: Cost::NONE };
        let mut rows: Vec<NameRow> = (0..self.names.len()).map(empty).collect();
        let (mut path, mut on_path) = (Vec::<usize>::new(), vec![0u32; rows.len()]);
        self.walk(|node, depth| {
            path.drain(depth..).for_each(|left| on_path[left] -= 1);
            let node = self.node(node);
            let name = node.name.0 as usize;
            rows[name].exc.add(&node.exc);
            if on_path[name] == 0 {
                rows[name].inc.add(&node.inc);
            }
            on_path[name] += 1;
            path.push(name);
        });
        rows.retain(|row| row.name.0 == 0 || !row.inc.is_none());
        rows.sort_by(|a, b| {
            let larger = |cost: fn(&NameRow) -> f64| cost(b).abs().total_cmp(&cost(a).abs());
            larger(|row| row.exc.metric)
                .then_with(|| larger(|row| row.inc.metric))
                .then_with(|| self.name(a.name).cmp(self.name(b.name)))
        });
        rows
    }
}
