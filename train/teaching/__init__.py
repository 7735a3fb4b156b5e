"""The default model: GrowNets and forests, fitted across folds, teach one student GrowNet."""
