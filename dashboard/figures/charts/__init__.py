"""Chart builders, independent of any plotting library."""
