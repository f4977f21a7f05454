//! An object's dominator is the nearest one that lies on every path to it: free that, and it goes too.
//!
//! This is Lengauer and Tarjan's method. The quicker semi-NCA is quadratic on a long list whose items are also in a
//! table, which is what a cache is.

use super::{Graph, NO_OBJECT, Tree};

/// A vertex of the forest that is searched for the least semi-dominator. All numbers are places in the walk.
#[derive(Clone, Copy)]
struct Link {
    ancestor: u32,
    /// The least semi-dominator from here up to `ancestor`, and the vertex that has it.
    least: (u32, u32),
}

/// The least entry on the path up from `vertex`, through the vertices after `current`.
#[inline]
fn least_above(links: &mut [Link], vertex: u32, current: u32, path: &mut Vec<u32>) -> (u32, u32) {
    let mut top = vertex;
    while links[top as usize].ancestor > current {
        path.push(top);
        top = links[top as usize].ancestor;
    }
    let mut above = links[top as usize];
    while let Some(below) = path.pop() {
        above.least = above.least.min(links[below as usize].least);
        links[below as usize] = above;
    }
    above.least
}

/// A depth-first walk. Place 0 stands above the root and the tops of the unreachable parts.
struct Walk {
    objects: Vec<u32>,
    places: Vec<u32>,
    links: Vec<Link>,
}

impl Graph {
    fn walk(&self, tops: impl Iterator<Item = u32>) -> Walk {
        let count = self.object_count();
        let mut objects = Vec::with_capacity(count + 1);
        let mut links = Vec::with_capacity(count + 1);
        objects.push(NO_OBJECT);
        links.push(Link { ancestor: 0, least: (0, 0) });
        let (mut places, mut pending) = (vec![0; count], Vec::new());
        for top in tops {
            pending.push((top, 0));
            while let Some((object, parent)) = pending.pop() {
                if places[object as usize] == 0 {
                    let place = objects.len() as u32;
                    places[object as usize] = place;
                    objects.push(object);
                    links.push(Link { ancestor: parent, least: (parent, place) });
                    let unseen =
                        self.targets(object).iter().rev().filter(|&&target| places[target as usize] == 0);
                    pending.extend(unseen.map(|&target| (target, place)));
                }
            }
        }
        Walk { objects, places, links }
    }

    /// `owners` says what is reachable. A reference from garbage keeps nothing alive.
    pub fn dominators(&self, owners: &Tree) -> Tree {
        let tops =
            owners.order.iter().copied().filter(|&object| owners.parents[object as usize] == NO_OBJECT);
        let Walk { mut objects, mut places, mut links } = self.walk(tops);
        let count = objects.len();
        let last_reachable = owners.reachable_count as u32;

        // The reference from an object's parent in the walk is already counted in its link.
        let other_references: Vec<(u32, u32)> = (self.references())
            .map(|(source, target)| (places[target as usize], places[source as usize]))
            .filter(|&(target, source)| source <= last_reachable || target > last_reachable)
            .filter(|&(target, source)| source != links[target as usize].ancestor && source != target)
            .collect();
        let referrers = Self::from_references(0, count, other_references.iter().copied());
        drop(other_references);

        // `waiting` lists the vertices of each semi-dominator. Until it is settled, `dominators` chains that list.
        let (mut dominators, mut semis, mut waiting) = (vec![0; count], vec![0; count], vec![0; count]);
        let mut path = Vec::new();
        for current in (0..count as u32).rev() {
            let mut vertex = waiting[current as usize];
            while vertex != 0 {
                let (semi, holder) = least_above(&mut links, vertex, current, &mut path);
                let dominator = if semi < current { holder } else { current };
                vertex = std::mem::replace(&mut dominators[vertex as usize], dominator);
            }
            let semi =
                referrers.targets(current).iter().fold(links[current as usize].ancestor, |semi, &source| {
                    semi.min(if source < current {
                        source
                    } else {
                        least_above(&mut links, source, current, &mut path).0
                    })
                });
            (semis[current as usize], links[current as usize].least.0) = (semi, semi);
            if current > 0 {
                dominators[current as usize] = std::mem::replace(&mut waiting[semi as usize], current);
            }
        }
        for vertex in 1..count {
            if dominators[vertex] != semis[vertex] {
                dominators[vertex] = dominators[dominators[vertex] as usize];
            }
        }

        places.iter_mut().for_each(|place| *place = objects[dominators[*place as usize] as usize]);
        objects.remove(0);
        Tree { parents: places, order: objects, reachable_count: owners.reachable_count }
    }
}
