-- Prepares for the thorough forms, until the sandbox is rolled back. They are large and seldom reached, so compiling
-- them would take far longer than it saves. They read a float by its text, which must have all its digits.
SELECT set_config('canary.odd_times', '0', true), set_config('canary.patterns', '', true), set_config('canary.paths', '', true),
       set_config('jit', 'off', true),
       set_config('extra_float_digits', greatest(current_setting('extra_float_digits')::int, 1)::text, true)
