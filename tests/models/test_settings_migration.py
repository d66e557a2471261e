from mrc_cli.models.migration import migrate_settings
from mrc_cli.models.settings import MemnetSettings, WordSettings


def test_only_a_memnet_run_without_the_setting_resumes_without_a_language_model():
    assert migrate_settings(MemnetSettings, {"hops": 2}) == {"language_model": "off", "hops": 2}
    assert migrate_settings(MemnetSettings, {"language_model": "lm"}) == {"language_model": "lm"}
    assert migrate_settings(WordSettings, {"width": 8}) == {"width": 8}
