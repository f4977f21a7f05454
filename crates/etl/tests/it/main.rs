mod container;
mod corpus;
mod damage;
mod events;
mod stacks;
mod support;
