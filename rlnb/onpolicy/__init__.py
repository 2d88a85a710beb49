"""Methods that learn from fresh rollouts of their own policy, alone or as a team."""
