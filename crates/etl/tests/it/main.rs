mod container;
mod corpus;
mod damage;
mod events;
mod scheduling;
mod stacks;
mod support;
