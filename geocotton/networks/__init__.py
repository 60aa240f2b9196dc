"""CottoNet as torch modules. Needs the ``train`` extra."""
