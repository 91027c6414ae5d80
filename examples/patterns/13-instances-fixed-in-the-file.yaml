# Three reviews run side by side, and the verdict waits for all.
modules:
  - {id: review, type: sleep, for_each: [3s, 1s, 2s], config: {for: "{{ item }}"}, next: verdict}
  - {id: verdict, type: logger, config: {message: All reviews are in}}
